"""Learns from the training texts how words and values are spelled, capitalised and spaced."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from tfkg.hsmm.data.examples import Example
from tfkg.hsmm.data.lexicon import NAME
from tfkg.hsmm.data.spelling import has_qualifier
from tfkg.ops.folding import fold_text, make_name_key

SENTENCE_ENDS = (".", "!", "?")
SYNTHETIC_WEIGHT = 1e-4
"""Synthetic texts decide only what no real text does."""

_SPACED_WORD = re.compile(r"[^\W\u3040-\u30ff\u3400-\u9fff]")
"""The start of a token that always takes spaces: a letter or digit, outside Han and kana."""

type Token = tuple[str, str]
"""A token as written, with the space before it, and its vocabulary form; "" for a mention."""


def learn_word_forms(
    examples: Sequence[Example], token_lists: Sequence[list[Token]], words: Sequence[str]
) -> dict:
    """The fields of `Lexicon` that turn `words` back into text."""
    pair_counts: dict[tuple[str, Token], float] = defaultdict(float)
    for example, tokens in zip(examples, token_lists, strict=True):
        for (_, previous), token in itertools.pairwise([("", "\n"), *tokens]):
            pair_counts[previous, token] += SYNTHETIC_WEIGHT if example.is_synthetic else 1
    spellings: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    # Each of these is a margin of votes: for a space before, a space after, and a capital.
    before, after, capitals = defaultdict[str, float](float), defaultdict[str, float](float), 0.0
    for (previous, (part, word)), count in pair_counts.items():
        if word and previous in ("\n", *SENTENCE_ENDS):
            capitals += count * (part.strip()[0].isupper() - part.strip()[0].islower())
        elif word and len(part.strip()) == len(word):
            spellings[word][part.strip()] += count
        if previous == "\n":
            continue
        vote = count if part.startswith(" ") else -count
        is_previous_spaced, is_spaced = (
            not w or bool(_SPACED_WORD.match(w)) for w in (previous, word)
        )
        if not is_spaced and (is_previous_spaced or previous.isalpha()):
            before[word] += vote
        if not is_previous_spaced and (is_spaced or word.isalpha()):
            after[previous] += vote
    usual = {w: max(spellings[w], key=spellings[w].__getitem__) for w in words if w in spellings}
    return {
        "word_spellings": {word: spelling for word, spelling in usual.items() if spelling != word},
        "no_space_before": [word for word in words if before[word] < 0],
        "no_space_after": [word for word in words if after[word] < 0],
        "capitalizes_sentences": capitals > 0,
    }


def list_proper_words(
    examples: Sequence[Example], token_lists: Sequence[list[Token]], spellings: dict[str, str]
) -> list[str]:
    """The capitalised words of texts about graph facts, outside the relations' names.

    They refer to particular entities, as `USAF` and `American` do, so only a slot may supply them.
    """
    counts, graph_counts, name_words = Counter[str](), Counter[str](), set[str]()
    for example, tokens in zip(examples, token_lists, strict=True):
        words = [word for _, word in tokens if word]
        counts.update(words)
        if example.facts[-1].subject:
            graph_counts.update(words)
            name_words.update(*(fact.name_words.lower().split() for fact in example.facts))
    proper = [word for word in spellings if 2 * graph_counts[word] > counts[word]]
    # In a language that capitalises every noun, capitals say nothing.
    is_informative = sum(graph_counts[word] for word in proper) < 0.08 * graph_counts.total()
    return [word for word in proper if is_informative and word not in name_words]


def learn_value_spellings(examples: Sequence[Example]) -> dict:
    """The fields of `Lexicon` that spell values. Case and accents stay as the record has it."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    graph_names = set()
    for example in examples:
        for index, (fact_index, role) in example.mentions.items():
            fact, spelling = example.facts[fact_index], example.parts[index].strip()
            if role == NAME:
                continue
            value = (fact.object, fact.subject)[role]
            if fold_text(spelling) == fold_text(value) or _is_truncated(spelling, value, example):
                spelling = value
            votes[value][spelling] += 1
            if not fact.is_field:
                graph_names.add(value)
    usual = {value: counts.most_common(1)[0][0] for value, counts in votes.items()}
    qualified = [value for value in graph_names if has_qualifier(value)]
    dropped_count = sum(value.startswith(usual[value] + " (") for value in qualified)
    return {
        "value_spellings": {v: s for v, s in usual.items() if s != v or has_qualifier(v)},
        "drops_qualifiers": 2 * dropped_count > len(qualified),
    }


def _is_truncated(spelling: str, value: str, example: Example) -> bool:
    """Whether `spelling` omits a word, a unit, or a part of `value` that the text has elsewhere."""
    if make_name_key(spelling) == make_name_key(value):
        return value.startswith(spelling)
    if has_qualifier(value) and make_name_key(spelling) == make_name_key(value.rpartition("(")[0]):
        return False
    heads = value.partition(", ")[0], re.sub(r"\.0+\b", "", value)
    if make_name_key(spelling) not in map(make_name_key, heads):
        return True
    remainder = re.findall(r"\w{4}|\d{2,}", fold_text(value).replace(fold_text(spelling), " ", 1))
    literal = fold_text(
        "".join(p for i, p in enumerate(example.parts) if i not in example.mentions)
    )
    has_unit = value[0].isdigit() and value.endswith(")")
    return has_unit or bool(remainder) and remainder[0] in literal
