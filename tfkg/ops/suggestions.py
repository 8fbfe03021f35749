"""Finds the known names that are nearest to a misspelled one."""

from collections.abc import Iterable

from rapidfuzz import fuzz, process

from tfkg.ops.folding import make_name_key


def suggest_names(
    name: str, known_names: Iterable[str], max_count: int = 3, min_similarity: float = 0.7
) -> list[str]:
    """The distinct `known_names` nearest to `name`, best first.

    Similarity is the normalised insertion and deletion similarity of the name keys, from 0 to 1,
    so letter case, accents, spaces and punctuation do not count.

    >>> suggest_names("titn", ["Io", "Triton", "Titan"])
    ['Titan', 'Triton']
    """
    if not make_name_key(name):
        return []
    matches = process.extract(
        name,
        list(dict.fromkeys(known_names)),
        scorer=fuzz.ratio,
        processor=make_name_key,
        limit=max_count,
        score_cutoff=100 * min_similarity,
    )
    return [known_name for known_name, _, _ in matches]


def format_suggestion(name: str, known_names: Iterable[str]) -> str:
    """The suffix `; did you mean 'x'?` for an error message, or "" if no name is near."""
    return "".join(f"; did you mean '{x}'?" for x in suggest_names(name, known_names, 1))
