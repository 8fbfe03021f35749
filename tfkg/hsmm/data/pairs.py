"""Reads pairs of a record and a text: E2E's tables, WebNLG's XML, or a user's own files."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.parsers import expat

from tfkg.errors import UserError
from tfkg.ops.folding import fold_text
from tfkg.text.fact_lines import format_fact
from tfkg.text.files import find_file, get_file_format, read_text
from tfkg.text.splits import split_train_dev
from tfkg.text.tables import read_table

COLUMNS = {
    "record": ("mr", "meaning_representation", "facts", "triples"),
    "text": ("ref", "reference", "sentence", "target"),
}
STEMS = {
    "train": ("train", "trainset"),
    "dev": ("dev", "devset", "valid", "validation"),
    "test": ("test", "testset_w_refs"),
}


class Pair(NamedTuple):
    record: str
    text: str
    location: str = ""
    """The file and line, for error messages."""


def find_split_files(directory: Path, suffixes: Iterable[str]) -> dict[str, list[Path]]:
    """The files of each split that `directory` holds. The suffix "" is a directory of XML."""
    files = {}
    for split, stems in STEMS.items():
        names = [stem + suffix for stem in stems for suffix in suffixes if suffix or stem == split]
        path = find_file(directory, *names)
        if path and path.is_dir():
            files[split] = sorted(p for p in path.rglob("*") if get_file_format(p) == ".xml")
        elif path:
            files[split] = [path]
    return files


def find_pair_files(directory: Path) -> dict[str, list[Path]]:
    return find_split_files(directory, ("", ".csv", ".tsv", ".jsonl", ".xml"))


def read_splits(directory: Path) -> dict[str, list[Pair]]:
    """`train`, `dev` and `test`, as far as they have pairs. A missing dev is cut from train."""
    splits = {
        split: [pair for path in paths for pair in read_pairs(path)]
        for split, paths in find_pair_files(directory).items()
    }
    if not splits.get("train"):
        raise UserError(f"the training data in {directory} has no record with a text")
    return add_dev_split(splits)


def add_dev_split(splits: dict[str, list[Pair]]) -> dict[str, list[Pair]]:
    if not splits.get("dev"):
        train, dev = split_train_dev(splits["train"], _make_record_key)
        splits = splits | {"train": train, "dev": dev}
    return {split: splits[split] for split in STEMS if splits.get(split)}


def read_pairs(path: Path) -> Iterator[Pair]:
    if get_file_format(path) == ".xml":
        yield from _read_xml(path)
        return
    for line_number, row in read_table(path, COLUMNS):
        location = f"{path}:{line_number}"
        record = _format_record(row["record"], location)
        for text in row["text"] if isinstance(row["text"], list) else [row["text"]]:
            if not isinstance(text, str) or not text:
                raise UserError(f"{location}: this record has no text")
            yield Pair(record, text, location)


def format_fields(fields: Iterable[tuple[str, ...]]) -> str:
    return ", ".join(f"{name}[{value}]" for name, value in fields)


def _make_record_key(pair: Pair) -> str:
    """Equal for records that differ only in letter case, spacing or the order of their facts."""
    facts = re.split(r"\n| ; |(?<=\])[\s,;]*", fold_text(pair.record))
    return "\n".join(sorted(re.sub(r"[\s_]", "", fact) for fact in facts))


def _format_record(value: Any, location: str) -> str:
    """JSON may give fields as an object, and facts as a list of lines or of triples."""
    match value:
        case dict():
            return format_fields(_list_fields(value))
        case list() if all(isinstance(fact, str) for fact in value):
            return "\n".join(value)
        case list() if all(isinstance(fact, list) and len(fact) == 3 for fact in value):
            facts = ((s, r, item) for s, r, o in value for _, item in _list_fields({"": o}))
            return "\n".join(format_fact(str(s or ""), str(r or ""), o) for s, r, o in facts)
        case str():
            return value
    raise UserError(f"{location}: the record must be a string, an object or a list of triples")


def _list_fields(fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A null is omitted, a list repeats its field, and a nested object prefixes its names."""
    for name, value in fields.items():
        match value:
            case dict():
                yield from _list_fields({f"{name} {key}": item for key, item in value.items()})
            case list():
                for item in value:
                    yield from _list_fields({name: item})
            case bool():
                yield name, "yes" if value else "no"
            case str() if value:
                yield name, value


def _read_xml(path: Path) -> list[Pair]:
    """Each entry's modified triples, with each of its English texts."""
    pairs: list[Pair] = []
    facts: list[str] = []
    elements: list[tuple[str, dict[str, str], list[str]]] = [("", {}, [])]
    parser = expat.ParserCreate()

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        if tag == "entry":
            facts.clear()
        elements.append((tag, attributes, []))

    def end_element(_: str) -> None:
        tag, attributes, content = elements.pop()
        text = " ".join("".join(content).split())
        parent_tag, parent_content = elements[-1][0], elements[-1][2]
        if tag == "mtriple":
            facts.append(text)
        elif tag == "text" and parent_tag == "lex":  # The enriched corpus annotates each text.
            parent_content.append(text)
        elif tag == "lex" and text and (attributes.get("lang") or "en") == "en":
            pairs.append(Pair("\n".join(facts), text, f"{path}:{parser.CurrentLineNumber}"))

    def refuse_entity(*_: Any) -> None:
        raise UserError(f"{path}:{parser.CurrentLineNumber}: XML entity declarations are not read")

    parser.StartElementHandler, parser.EndElementHandler = start_element, end_element
    parser.CharacterDataHandler = lambda text: elements[-1][2].append(text)
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(read_text(path).lstrip(), True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise UserError(f"{path}:{error.lineno}: not XML: {cause}") from None
    return pairs
