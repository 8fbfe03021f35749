"""Reads standard input, and prints text with its control characters escaped."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from typing import TextIO, override

from tfkg.ops.escaping import escape_control_characters

MAX_BATCH_SIZE = 128
PROMPT = "> "


def print_text(text: str, file: TextIO | None = None) -> None:
    """Prints `text`, in which only newlines and tabs still act on the terminal."""
    print(escape_control_characters(text, keep="\n\t"), file=file, flush=True)


class EscapingFormatter(logging.Formatter):
    @override
    def format(self, record: logging.LogRecord) -> str:
        return escape_control_characters(super().format(record), keep="\n\t")


def split_batches(inputs: list[str]) -> Iterator[list[str]]:
    return (inputs[i : i + MAX_BATCH_SIZE] for i in range(0, len(inputs), MAX_BATCH_SIZE))


def read_input_batches() -> Iterator[list[str]]:
    """The lines of standard input. On a terminal, each line is read after a prompt."""
    return _read_prompted_lines() if sys.stdin.isatty() else _read_piped_lines()


def _read_piped_lines() -> Iterator[list[str]]:
    """Batches of the lines that have arrived, so that no line waits for a later one."""
    pending = bytearray()
    while (chunk := sys.stdin.buffer.read1(1 << 20)) or pending:  # type: ignore[union-attr]
        pending += chunk or b"\n"
        if chunk and b"\n" not in chunk:
            continue
        *lines, pending = pending.split(b"\n")
        yield from split_batches([x.decode("utf-8-sig", "surrogateescape").strip() for x in lines])


def _read_prompted_lines() -> Iterator[list[str]]:
    """One batch per line that is not blank. Ctrl-C discards the line, and Ctrl-D ends the input."""
    with contextlib.suppress(ImportError):  # Windows has no `readline`; its console edits lines.
        import readline  # noqa: F401  Gives `input` line editing and history.
    sys.stdin.reconfigure(errors="surrogateescape")  # type: ignore[union-attr]
    print("Enter one input per line. Ctrl-D exits.", file=sys.stderr)
    while True:
        try:
            if not sys.stdout.isatty():  # `input` would write its prompt among the results.
                print(PROMPT, end="", file=sys.stderr, flush=True)
            line = input(PROMPT if sys.stdout.isatty() else "").strip()
        except (EOFError, KeyboardInterrupt) as error:
            print(file=sys.stderr)
            if isinstance(error, EOFError):
                return
        else:
            if line:
                yield [line]
