"""Scores an export's poems beside human ones, and its checker beside an independent judge.

    python -m benchmarks.poem_quality --data_dir DATA/poems --rhyme_table pingshui_106.json

The rhyme table is not the model's. It lists the 106 groups as {"tone", "chars"}. Keywords are one
to four words taken from dev poems, and in every fourth request a rare or unseen character too.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from tabulate import tabulate

from tfkg import poem
from tfkg.poem import metrics, pretrained
from tfkg.poem.data.cleaning import split_lines
from tfkg.poem.data.sources import read_splits
from tfkg.poem.prosody import forms
from tfkg.poem.prosody.scripts import to_simplified


class VerseJudge:
    """A character passes if any of its readings fits. One outside the table fails only a rhyme."""

    def __init__(self, path):
        self.tones, self.groups = defaultdict(int), defaultdict(set)
        for index, group in enumerate(json.loads(Path(path).read_text("utf-8"))):
            is_level = group["tone"] == "平"
            for character in group["chars"]:
                self.tones[character] |= forms.LEVEL if is_level else forms.OBLIQUE
                self.groups[character] |= {index} if is_level else set()

    def has_rhyme(self, text):
        endings = [line[-1] for line in split_lines(text)[1::2]]
        is_shared = set.intersection(*(self.groups[character] for character in endings))
        return bool(is_shared) and len(set(endings)) == len(endings)

    def has_tones(self, text):
        tones = np.array([[self.tones[c] or forms.EITHER for c in x] for x in split_lines(text)])
        patterns = forms.PATTERNS[forms.ORDERS[:, : len(tones)], :, -tones.shape[1] :]
        return bool((patterns & tones[:, None] > 0).all(3).any(2).all(1).any())


def draw_request(rng, text, hard_keywords):
    """Words from the starts and ends of a poem's lines, where word breaks are sure."""
    lines = rng.sample(split_lines(text), rng.choice([1, 1, 2, 2, 3, 4]))
    words = [rng.choice([line[:2], line[-2:], line[-1]]) for line in lines]
    return " ".join([rng.choice(hard_keywords), *words[1:]] if rng.random() < 0.25 else words)


def measure_poems(texts, judge, corpus_lines):
    return {
        "poems": len(texts),
        "rhyme": 100 * np.mean([*map(judge.has_rhyme, texts)]),
        "tones": 100 * np.mean([*map(judge.has_tones, texts)]),
        "distinct bigrams": metrics.measure_distinct_bigrams(texts),
        "copied lines": 100 * np.mean([x in corpus_lines for t in texts for x in split_lines(t)]),
    }


def compare_checker(poet, poems, judge):
    """Prints how often the checker and `judge` give a human poem the same verdicts."""
    counts = Counter()
    for entry, checked in zip(poems, poet.check([x.text for x in poems]), strict=True):
        rules = {violation.rule for violation in checked.violations}
        ours = (not rules & {"rhyme", "repeated_rhyme"}, "tone" not in rules)
        theirs = (judge.has_rhyme(entry.text), judge.has_tones(entry.text))
        counts["form agrees"] += checked.form == str(entry.form)
        counts["both agree"] += ours == theirs
        for name, our, their in zip(("rhyme", "tones"), ours, theirs, strict=True):
            verdict = "agrees" if our == their else "only ours passes" if our else "only ours fails"
            counts[f"{name}: {verdict}"] += 1
    rows = [(name, count, 100 * count / len(poems)) for name, count in sorted(counts.items())]
    print(tabulate(rows, ("checker", "poems", "%"), "github", floatfmt=".1f"))


def main(flags):
    train, dev = ([x for x in split if x.form] for split in read_splits(flags.data_dir))
    corpus_lines = set(split_lines(to_simplified("".join(entry.text for entry in train))))
    lexicon, _ = pretrained.read_weights(poem.PoemConfig())
    classes = metrics.select_keywords_by_frequency(lexicon, 200)
    judge, poet, rng = VerseJudge(flags.rhyme_table), poem.load(flags.export_dir), random.Random(0)
    rows, output_lines = [], []
    for form in forms.REGULATED_FORMS:
        # Variety is compared over the same number of poems.
        human = [to_simplified(entry.text) for entry in dev if entry.form == form][: flags.count]
        requests = [draw_request(rng, text, classes["rare"] + classes["unseen"]) for text in human]
        written = poet.write(requests, form=str(form))
        output_lines += [f"{x.keywords}\t{x.poem}\n" for x in written]
        widths = [form.width] * form.line_count
        obeyed = {
            "keywords": [all(word in x.poem for word in x.keywords.split()) for x in written],
            "form": [[*map(len, split_lines(x.poem))] == widths for x in written],
        }
        row = measure_poems([to_simplified(x.poem) for x in written], judge, corpus_lines)
        rows.append(
            {"": f"{form} written"} | row | {k: 100 * np.mean(x) for k, x in obeyed.items()}
        )
        rows.append({"": f"{form} human"} | measure_poems(human, judge, corpus_lines))
    print(tabulate(rows, "keys", "github", floatfmt=".1f"), end="\n\n")
    compare_checker(poet, dev, judge)
    if flags.output:
        Path(flags.output).write_text("".join(output_lines), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", required=True)
    parser.add_argument("--rhyme_table", required=True)
    parser.add_argument("--export_dir", default="saved_models/poem")
    parser.add_argument("--count", type=int, default=500, help="Maximum poems of each form")
    parser.add_argument("--output", help="File for the keywords and poems")
    main(parser.parse_args())
