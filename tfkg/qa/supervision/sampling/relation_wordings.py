"""Outlines of schemas from SimpleQuestions and from Wikidata's property labels and aliases."""

import collections
import csv
import dataclasses
import random
import re
from pathlib import Path

from tfkg.qa.supervision.sampling.synthetic_graphs import (
    DATE,
    NAME,
    NUMBER,
    TEXT,
    YEAR,
    Kind,
    Outline,
)
from tfkg.qa.supervision.sampling.wordings import Predicate, add_name_wordings, split_identifier
from tfkg.text.files import read_lines

MIN_FRAME_COUNT = 40
"""A word that this many questions share may be part of a question's frame, and not of its name."""
_LITERAL_SORTS = {"Quantity": [NUMBER], "Time": [DATE, YEAR], "WikibaseItem": [NAME, NAME, TEXT]}


@dataclasses.dataclass(frozen=True)
class RelationWordings:
    freebase: dict[str, list[Outline]]
    """The relations of each Freebase domain, with people's questions."""
    wikidata: list[Outline]
    """Properties, with their aliases and some with people's questions. Their kinds are blank."""
    people: list[str]
    things: list[str]
    common_words: list[str]


def read_relation_wordings(directory: Path) -> RelationWordings:
    rows = [
        row for path in sorted(directory.glob("simplequestions_*.tsv")) for row in _read_rows(path)
    ]
    words = [re.findall(r"'s\b|[\w.&-]*\w|\S", row["question"].strip(" ?").lower()) for row in rows]
    counts = collections.Counter(word for each in words for word in set(each))
    by_relation = collections.defaultdict(list)
    for row, each in zip(rows, words, strict=True):
        by_relation[row["id"]].append(each)
    questions = {}
    people: set[str] = set()
    things: set[str] = set()
    for relation, samples in by_relation.items():
        pairs = _extract_frames(samples, counts)
        questions[relation] = [frame for frame, _ in pairs]
        names = {name.title() for _, name in pairs if re.fullmatch(r"[\w .'&-]{3,40}", name)}
        (people if relation.startswith("people/person") else things).update(names)
    return RelationWordings(
        _outline_freebase(questions),
        _outline_wikidata(_read_rows(directory / "wikidata_properties.tsv"), questions),
        sorted(people),
        sorted(things - people),
        [word for word, _ in counts.most_common(400) if len(word) > 2],
    )


def draw_wikidata_schema(
    wordings: RelationWordings, kinds: list[Kind], rng: random.Random
) -> list[Outline]:
    """Random properties between two or three of `kinds`."""
    chosen = [
        dataclasses.replace(kind, nouns=kind.nouns * (rng.random() < 0.8))
        for kind in rng.sample(kinds, rng.randint(2, 3))
    ]
    weights = [
        1 + len(each.names) ** 0.5 + 12 * (len(each.forward.questions) > 9)
        for each in wordings.wikidata
    ]
    return [
        dataclasses.replace(
            outline,
            subjects=rng.choice(chosen),
            objects=rng.choice(chosen)
            if outline.objects == NAME and rng.random() < 0.6
            else outline.objects,
            has_several_objects=outline.objects in (NAME, TEXT) and rng.random() < 0.4,
        )
        for outline in rng.choices(wordings.wikidata, weights, k=rng.randint(6, 20))
    ]


def _read_rows(path: Path) -> list[dict[str, str]]:
    lines = (line for _, line in read_lines(path))
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""))


def _extract_frames(samples: list[list[str]], counts: collections.Counter) -> list[tuple[str, str]]:
    """Splits each question of one relation into a frame with `{}`, and the name that fills it.

    The data does not mark the name. It is taken to span the words that are rare both in the whole
    data and among that relation's questions.
    """
    local_counts = collections.Counter(word for words in samples for word in set(words))
    threshold, pairs = max(3, 0.01 * len(samples)), []
    for words in samples:
        is_frame = [
            (local_counts[word] >= threshold and counts[word] >= 5)
            or counts[word] >= 10 * MIN_FRAME_COUNT
            or (counts[word] >= MIN_FRAME_COUNT and local_counts[word] > 1)
            for word in words
        ]
        rare = [index for index, flag in enumerate(is_frame) if not flag]
        if not rare or sum(is_frame[rare[0] : rare[-1]]) > 1 or rare[-1] - rare[0] > 5:
            continue
        frame = " ".join([*words[: rare[0]], "{}", *words[rare[-1] + 1 :]]).replace(" 's", "'s")
        if len(frame.split()) > 2:
            pairs.append((frame, " ".join(words[rare[0] : rare[-1] + 1])))
    return pairs


def _outline_freebase(questions: dict[str, list[str]]) -> dict[str, list[Outline]]:
    domains = collections.defaultdict(list)
    for relation, frames in questions.items():
        if relation.count("/") != 2 or not frames:
            continue
        domain, kind, name = relation.split("/")
        has_people = domain == "people" and kind.endswith("person")
        subjects = Kind((split_identifier(kind.removeprefix("deceased_")),), has_people)
        outline = Outline(
            subjects, NAME, name.endswith("s"), names=[(split_identifier(name), False)]
        )
        add_name_wordings(name, outline.forward, outline.backward)
        outline.forward.questions = frames
        if outline.forward.nouns:  # Freebase's plural names are not verbs.
            outline.backward.predicates.clear()
        domains[domain].append(outline)
    for outlines in domains.values():  # A relation named after a kind leads to that kind.
        kinds = {each.subjects.nouns[0]: each.subjects for each in outlines}
        for outline in outlines:
            outline.objects = kinds.get(outline.names[0][0].removesuffix("s"), NAME)
    return domains


def _outline_wikidata(rows: list[dict[str, str]], questions: dict[str, list[str]]) -> list[Outline]:
    outlines = []
    for row in rows:
        if row["datatype"] not in _LITERAL_SORTS or int(row["uses"] or 0) < 100:
            continue
        sorts, number = _LITERAL_SORTS[row["datatype"]], int(row["id"][1:])
        phrases = [row["label"], *row["aliases"].split("|")]
        phrases = [each for each in phrases if re.fullmatch(r"[a-z]{2,}( [a-z]+){0,3}", each)]
        if not phrases:
            continue
        outline = Outline(Kind(()), sorts[number % len(sorts)], False)
        outline.names = [(phrase, False) for phrase in phrases[:1] * 3 + phrases[1:]]
        for phrase in phrases:
            if outline.objects in (DATE, YEAR) and (
                event := re.fullmatch(r"(\w+ed|born)( \w\w)?", phrase)
            ):
                outline.backward.predicates.append(Predicate(event[1]))
            else:
                add_name_wordings(phrase, outline.forward, outline.backward)
        outline.forward.questions = questions.get(f"P{number}", [])
        outline.backward.questions = questions.get(f"R{number}", [])
        outlines.append(outline)
    return outlines
