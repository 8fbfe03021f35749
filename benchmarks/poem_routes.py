"""Trains each route to a keyword from scratch for the same number of steps, and compares them.

    python -m benchmarks.poem_routes --data_dir DATA/poems --work_dir runs/routes

Each keyword gets a fixed number of single samples. "Samples needed" is the median, over keywords,
of samples per hit. The written poems' perplexity is under the weights that come with the package.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from tabulate import tabulate

from tfkg import poem
from tfkg.poem import metrics
from tfkg.poem.config import LSTM_ROUTES, PLANNED
from tfkg.poem.data.cleaning import Poem
from tfkg.poem.data.prepared import encode_dev
from tfkg.poem.task import PoemTask


def measure_keywords(poet, keywords, samples, judge):
    written = poet.write(keywords, count=samples)
    hits = np.reshape([w.keywords in w.poem for w in written], (len(keywords), samples)).sum(1)
    needed = np.median(np.where(hits > 0, samples / np.maximum(hits, 1), np.inf))
    texts = [Poem(w.poem) for w in written if w.poem][:: max(1, hits.sum() // 100)]
    verses = encode_dev(texts, judge.lexicon)
    return {
        "keyword rate": 100 * hits.mean() / samples,
        "samples needed": f"{needed:.0f}" if np.isfinite(needed) else f"over {samples}",
        "poems' perplexity": judge.measure_perplexity(verses) if len(texts) >= 10 else None,
    }


def main(flags):
    judge = PoemTask.pretrained(poem.PoemConfig())
    classes = metrics.select_keywords_by_frequency(judge.lexicon, flags.keywords)
    rows = []
    for route in flags.routes:
        directory = Path(flags.work_dir) / route
        if flags.train:
            poem.train(
                route=route,
                from_scratch=True,
                data_dir=flags.data_dir,
                exp_dir=directory / "run",
                export_dir=directory / "export",
                max_iter=flags.steps,
                snapshot_interval=flags.steps,
                # A planned row packs about three poems, and an LSTM row holds one.
                batch_size=flags.batch_size // (3 if route == PLANNED else 1),
                max_samples=1,
            )
        scores = json.loads((directory / "run" / "metrics.json").read_text("utf-8"))
        poet = poem.load(directory / "export")
        for name, keywords in classes.items():
            row = {"route": route, "dev perplexity": scores["dev"]["perplexity"]}
            rows.append(
                row | {"keywords": name} | measure_keywords(poet, keywords, flags.samples, judge)
            )
    print(tabulate(rows, "keys", "github", floatfmt=".1f", missingval="-"))


if __name__ == "__main__":
    routes = [*LSTM_ROUTES, PLANNED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", required=True)
    parser.add_argument("--work_dir", required=True, help="Runs are kept here, and resume")
    parser.add_argument("--routes", nargs="+", default=routes, choices=routes)
    parser.add_argument("--train", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--batch_size", type=int, default=48, help="Poems in a step")
    parser.add_argument("--keywords", type=int, default=12, help="Of each frequency")
    parser.add_argument("--samples", type=int, default=64, help="For each keyword")
    main(parser.parse_args())
