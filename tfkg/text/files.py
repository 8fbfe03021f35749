"""Finds files, and reads UTF-8 text that may be gzipped."""

import contextlib
import gzip
import io
import itertools
import re
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfkg.errors import UserError, convert_os_errors

BLOCK_SIZE = 1 << 20
"""The number of characters that are decoded and normalised at once."""
_INVALID_BYTE = re.compile(r"[\udc80-\udcff]")


def get_file_format(path: Path) -> str:
    """The lower-case suffix, without `.gz`: `.csv` for `Train.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@convert_os_errors()
def find_file(directory: Path, *names: str) -> Path | None:
    """The file in `directory` with one of `names`, in any letter case, gzipped or not."""
    if not directory.is_dir():
        raise UserError(f"{directory} is not a directory")
    expected = {name.lower() for name in names}
    found = sorted(p for p in directory.iterdir() if p.name.lower().removesuffix(".gz") in expected)
    if len(found) > 1:
        raise UserError(f"{directory} holds both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None


@contextlib.contextmanager
def open_binary(path: Path) -> Iterator[Any]:
    """Opens `path`, decompressing a `.gz` file. Raises read errors as `UserError`."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


def read_text(path: Path) -> str:
    """A file's text, with composed accents, `\\n` line ends and plain spaces for no-break ones,
    and without byte-order marks."""
    return "".join(_read_blocks(path))


def stream_lines(path: Path) -> Iterator[str]:
    """Every line of `read_text(path)`, without its line end, in bounded memory."""
    blocks = (block.removesuffix("\n").split("\n") for block in _read_blocks(path))
    return itertools.chain.from_iterable(blocks)


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The stripped lines that are not blank, each with its line number."""
    lines = enumerate(map(str.strip, stream_lines(path)), start=1)
    return [(line_number, line) for line_number, line in lines if line]


def _read_blocks(path: Path) -> Iterator[str]:
    """The text in blocks of whole lines."""
    line_number = 1
    with open_binary(path) as binary, io.TextIOWrapper(binary, "utf-8", "surrogateescape") as file:
        while block := file.read(BLOCK_SIZE) + file.readline():
            invalid = None if block.isascii() else _INVALID_BYTE.search(block)
            if (position := invalid.start() if invalid else block.find("\0")) >= 0:
                line_number += block.count("\n", 0, position)
                cause = "not UTF-8 text" if invalid else "not UTF-8 text, or a NUL character"
                raise UserError(f"{path}:{line_number}: {cause}; save the file as UTF-8")
            line_number += block.count("\n")
            block = block.replace("\ufeff", "").replace("\xa0", " ").replace("\u202f", " ")
            yield unicodedata.normalize("NFC", block)
