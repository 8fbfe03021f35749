"""Scores generated texts against references, and words against a gold segmentation."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import sacrebleu


def group_references(pairs: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    """The texts of each record."""
    references = defaultdict(list)
    for record, text, *_ in pairs:
        references[record].append(text)
    return dict(references)


def compute_bleu(texts: Sequence[str], references: Iterable[Sequence[str]]) -> float:
    """Corpus BLEU, in lower case, against all of each text's references."""
    columns = list(itertools.zip_longest(*references))
    return sacrebleu.BLEU(lowercase=True, force=True).corpus_score(texts, columns).score


def compute_word_f1(predictions: Iterable[str], references: Iterable[str]) -> dict[str, float]:
    """The percentages of words with both boundaries right, between texts spaced into words."""

    def list_spans(text: str) -> set[tuple[int, int]]:
        return set(itertools.pairwise(itertools.accumulate(map(len, text.split()), initial=0)))

    pairs = [(list_spans(a), list_spans(b)) for a, b in zip(predictions, references, strict=True)]
    correct = 100 * sum(len(predicted & expected) for predicted, expected in pairs)
    predicted_count, expected_count = (sum(map(len, column)) for column in zip(*pairs, strict=True))
    return {
        "word_f1": 2 * correct / (predicted_count + expected_count),
        "precision": correct / max(predicted_count, 1),
        "recall": correct / expected_count,
    }
