"""Scores an export's ci, and human ci, against tune patterns that the model has never seen.

    python -m benchmarks.poem_ci --data_dir DATA/ci --tune_table ci_tunes.json

The table has "groups" ({group: {tone: characters}}) and "tunes" ({name: [variant]}). A variant has
"tones", one of 平仄中 for each character, and "rhymes", lists of the positions that rhyme together.
A negative position rhymes in the other tone. A ci is held against its tune's best-fitting variant.
"""

import argparse
import itertools
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from tabulate import tabulate

from tfkg import poem
from tfkg.poem.data.cleaning import split_lines
from tfkg.poem.data.sources import read_dev


class CiJudge:
    def __init__(self, path):
        table = json.loads(Path(path).read_text("utf-8"))
        self.tunes, self.groups, self.tones = table["tunes"], defaultdict(set), defaultdict(set)
        for group, by_tone in table["groups"].items():
            for tone, characters in by_tone.items():
                for character in characters:
                    self.groups[character].add(group)
                    self.tones[character].add("平" if tone == "平" else "仄")

    def score_variants(self, tune, text):
        """(whether it rhymes, share of fixed tones kept) for each variant that has its form."""
        lines = split_lines(text)
        bare, ends = "".join(lines), {end - 1 for end in itertools.accumulate(map(len, lines))}
        for variant in self.tunes[tune]:
            sets = [set(map(abs, positions)) for positions in variant["rhymes"]]
            if len(variant["tones"]) == len(bare) and ends >= set().union(*sets):
                fixed = [(t, c) for t, c in zip(variant["tones"], bare, strict=True) if t != "中"]
                yield (
                    all(set.intersection(*(self.groups[bare[i]] for i in x)) for x in sets),
                    np.mean([tone in (self.tones[c] or "平仄") for tone, c in fixed]),
                )

    def measure_rates(self, pairs):
        """Percentages. Rhyme and tones are among the ci that have the form."""
        scores = [max(self.score_variants(*pair), default=None) for pair in pairs]
        formed = [score for score in scores if score]
        rhyme, tones = 100 * np.mean(formed, 0)
        form = 100 * len(formed) / len(pairs)
        return {"ci": len(pairs), "form": form, "rhyme": rhyme, "tones": tones}


def main(flags):
    judge, poet = CiJudge(flags.tune_table), poem.load(flags.export_dir)
    keywords = ["", "春风", "明月 故乡", "梅花"] * (flags.count // 4)
    written = [
        (tune, x.poem)
        for seed, tune in enumerate(judge.tunes)
        for start in range(0, len(keywords), 4)
        for x in poet.write(keywords[start : start + 4], form=tune, seed=1000 * start + seed)
    ]
    human = [(x.tune, x.text) for x in read_dev(flags.data_dir) if x.tune in judge.tunes]
    rows = [{"": k} | judge.measure_rates(x) for k, x in (("written", written), ("human", human))]
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))
    if flags.output:
        Path(flags.output).write_text("".join(f"{t}\t{x}\n" for t, x in written), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", required=True)
    parser.add_argument("--tune_table", required=True)
    parser.add_argument("--export_dir", default="saved_models/poem")
    parser.add_argument("--count", type=int, default=12, help="Ci for each tune")
    parser.add_argument("--output", help="File for the tunes and ci")
    main(parser.parse_args())
