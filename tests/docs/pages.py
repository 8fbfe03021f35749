"""Extracts the commands of the README and docs, by the rules in `docs/architecture.md`."""

import re
import shlex
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SERVER_PROGRAMS = ("docker", "curl", "tensorboard")
UV_PREFIX = "python -m pip install uv && python -m uv run "

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$|(?<=\n\n)((?:    [^\n]*\n)+)", re.MULTILINE | re.DOTALL)
_COMMAND_START = re.compile(r"python |\w+=")
_PLACEHOLDER = re.compile(r"(?<![\w$-])[A-Z][A-Z_0-9]{2,}(?![\w=])")


class Command(NamedTuple):
    text: str
    output: str = ""
    """The lines that a `console` block shows under the command."""

    @property
    def words(self):
        return shlex.split(self.text, comments=True)

    @property
    def is_runnable(self):
        unquoted = re.sub(r"'[^']*'|\"[^\"]*\"|#.*", "", self.text)
        return not (
            self.words[0] in (*SERVER_PROGRAMS, "pytest")
            or _PLACEHOLDER.search(unquoted)
            or "-m benchmarks." in unquoted
        )


class File(NamedTuple):
    path: str
    content: str


def read_steps(page):
    """The commands in the code blocks of `page`, and the CSV files that it shows, in order."""
    text, steps, end, paths = page.read_text("utf-8"), [], 0, []
    for block in _BLOCK.finditer(text):
        if paragraph := text[end : block.start()].strip().rpartition("\n\n")[2]:
            paths = re.findall(r"`([\w/]+\.csv)`", paragraph)
        language, body, end = block[1], block[2] or textwrap.dedent(block[3]), block.end()
        if language == "csv" and paths:
            steps.append(File(paths.pop(0), body))
        elif language == "console":
            transcript = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE)
            steps += [Command(line.removeprefix(UV_PREFIX), output) for line, output in transcript]
        elif language in ("bash", "sh") or (not language and _COMMAND_START.match(body)):
            lines = re.split(r"\n(?=\S)", body.strip())  # An indented line continues a command.
            steps += [Command(line.removeprefix(UV_PREFIX)) for line in lines]
    return steps


def list_module_commands(page):
    """The words after `python -m` in each command of `page` that runs one of the project's modules,
    in a code block or in running text."""
    spans = re.findall(r"`([^`]*python -m [^`]*)`", _BLOCK.sub("", page.read_text("utf-8")))
    commands = [step for step in read_steps(page) if isinstance(step, Command)]
    commands += [Command(span) for span in spans]
    found = []
    for command in commands:
        words = [word for word in command.words if word != "\n"]
        arguments = words[words.index("-m") + 1 :] if "-m" in words else [""]
        if arguments[0].startswith(("trainers.", "benchmarks.")):
            found.append(arguments)
    return found
