"""Reads chinese-poetry's JSON files and plain text files, and counts what it excludes."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tfkg.errors import UserError
from tfkg.poem.data.cleaning import Poem, clean_text
from tfkg.poem.data.text_files import read_text_poems
from tfkg.text.files import get_file_format, read_text


@dataclass
class Corpus:
    """The distinct poems kept, and a count of the others by cause."""

    poems: list[Poem] = field(default_factory=list)
    excluded: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self.excluded.most_common())
        return f"kept {len(self.poems):,} poems" + (f"; left out {causes}" if causes else "")


def list_poem_files(directory: Path) -> list[Path]:
    """The JSON and text files directly in `directory`, without the corpus's author files."""
    return [
        path
        for path in sorted(directory.iterdir())
        if path.is_file()
        and get_file_format(path) in (".json", ".txt")
        and not path.name.lower().startswith((".", "author", "readme", "license"))
    ]


def read_corpus(paths: list[Path]) -> Corpus:
    corpus, seen = Corpus(), set()
    for path in paths:
        is_json = get_file_format(path) == ".json"
        for entry in _read_json_poems(path) if is_json else read_text_poems(path):
            # Only JSON delimits its poems, so only there is an irregular one surely one poem.
            text, cause = clean_text(entry.text, is_ci=bool(entry.tune), any_form=is_json)
            if cause or text in seen:
                corpus.excluded[cause or "repeated"] += 1
            else:
                seen.add(text)
                corpus.poems.append(entry._replace(text=text))
    return corpus


def _read_json_poems(path: Path) -> Iterator[Poem]:
    try:
        entries = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}:{error.lineno}: not valid JSON ({error.msg})") from None
    # The corpus keeps glyph tables and biographies beside its poems; they have no "paragraphs".
    for entry in entries if isinstance(entries, list) else [entries]:
        if isinstance(entry, dict) and "paragraphs" in entry:
            parts = entry["paragraphs"]
            body = " ".join(map(str, parts)) if isinstance(parts, list) else str(parts)
            yield Poem(body, str(entry.get("title") or ""), str(entry.get("rhythmic") or ""))
