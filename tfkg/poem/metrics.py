"""Metrics of written poems."""

import json
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tfkg.poem.data.cleaning import split_lines
from tfkg.poem.data.lexicon import Lexicon
from tfkg.poem.prosody.scripts import list_modern_characters


def select_keywords_by_frequency(lexicon: Lexicon, count: int) -> dict[str, list[str]]:
    """Up to `count` modern characters each: of the commonest 3%, of the rarer half, and unseen."""
    counts = dict(zip(lexicon.characters, lexicon.counts, strict=True))
    seen = sorted((c for c in list_modern_characters() if c in counts), key=lambda c: -counts[c])
    classes = {
        "common": seen[: max(1, len(seen) * 3 // 100)],
        "rare": seen[len(seen) // 2 :],
        "unseen": [character for character in list_modern_characters() if character not in counts],
    }
    return {name: x[:: max(1, len(x) // count)][:count] for name, x in classes.items() if x}


def measure_distinct_bigrams(poems: Iterable[str]) -> float:
    """The percentage of the pairs of adjacent characters that differ from one another."""
    lines = [line for poem in poems for line in split_lines(poem)]
    pairs = [line[i : i + 2] for line in lines for i in range(len(line) - 1)]
    return 100 * len(set(pairs)) / max(1, len(pairs))


def measure_rates(
    keywords: Sequence[str], outputs: Mapping[str, Sequence[str]]
) -> dict[str, float]:
    """Percentages of requests whose poem has the keyword, rhymes, and keeps its tones."""
    rules = [
        {x["rule"] for x in json.loads(text)} if text else None for text in outputs["violations"]
    ]
    checks = {
        "keyword_rate": [x in poem for x, poem in zip(keywords, outputs["poem"], strict=True)],
        "rhyme_rate": [x is not None and not x & {"rhyme", "repeated_rhyme"} for x in rules],
        "tone_rate": [x is not None and "tone" not in x for x in rules],
    }
    return {name: 100 * float(np.mean(passed)) for name, passed in checks.items()}
