"""Writes and checks poems with an export."""

import dataclasses
import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tfkg.ops.status_messages import format_status
from tfkg.poem import pretrained
from tfkg.poem.config import PoemConfig
from tfkg.poem.prosody import forms
from tfkg.training import runtime
from tfkg.training.export_directory import list_versions
from tfkg.training.run_directory import RunDirectory, hash_files
from tfkg.training.served import Served

EXPORT_DIR, RUN = Path("saved_models/poem"), RunDirectory("runs/poem", "poem")
BATCH_SIZE = 128
STATUS_MESSAGES = {
    "empty": "give a keyword, a theme, an opening or an acrostic, or a poem to check",
    "too_long": "keywords take 256 bytes, a theme 1,024, and a poem 120 characters in 32 lines",
    "not_chinese": "a theme must have Chinese characters, and other inputs may have nothing else",
    "too_many_keywords": "a poem takes four keywords at most",
    "keyword_too_long": "a keyword is longer than a line; give a sentence as a theme",
    "acrostic_too_long": "the acrostic has more characters than the poem has lines",
    "opening_mismatch": "the opening's lines do not have the form's lengths",
    "opening_too_long": "the opening leaves nothing to write",
    "no_room": "the keywords, the acrostic and the opening do not fit in the lines together",
    "unknown_form": "the form must be 5x4, 7x4, 5x8, 7x8, 5x2, 7x2 or a ci tune that the model has",
    "unknown_theme": "the model knows no word of the theme",
    "bad_temperature": "the temperature must be from 0 to 10",
    "keyword_missed": "no sample held every keyword",
    "acrostic_unsupported": "only the planned route writes acrostics",
    "unsupported": "this needs a model that was trained by this release on the planned route",
}
RULE_MESSAGES = {
    "tone": "its tone breaks the line's pattern",
    "opposed_tone": "its tone must be opposite to that of the character above",
    "rhyme": "it is outside the rhyme",
    "first_line_rhyme": "the first line ends level, but outside the rhyme and its neighbours",
    "repeated_rhyme": "it is already a rhyme",
    "line_length": "the line has the wrong number of characters",
    "line_count": "the poem has the wrong number of lines",
}

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Violation:
    """`line` and `position` count from 1."""

    line: int
    position: int
    character: str
    rule: str

    def __str__(self) -> str:
        where = f"line {self.line}, character {self.position} ({self.character})"
        return f"{where}: {self.rule}: {RULE_MESSAGES[self.rule]}"


@dataclasses.dataclass(frozen=True)
class Checked:
    poem: str
    status: str
    form: str
    rhyme_group: str
    tones: str
    violations: list[Violation]

    def __str__(self) -> str:
        if self.status != "ok":
            return format_status(self.status, STATUS_MESSAGES)
        summary = f"form {self.form}" + (f", rhyme {self.rhyme_group}" if self.rhyme_group else "")
        details = [*map(str, self.violations)] or ["no violations"]
        return "\n".join([" ".join(self.poem.split()), self.tones, summary, *details])


@dataclasses.dataclass(frozen=True)
class Written:
    keywords: str
    poem: str
    status: str
    seed: int
    form: str = ""
    rhyme_group: str = ""
    tones: str = ""
    violations: list[Violation] = dataclasses.field(default_factory=list, hash=False)

    def __str__(self) -> str:
        """One line: the poem and any violations, or the status and its cause."""
        if self.status != "ok":
            return format_status(self.status, STATUS_MESSAGES)
        return "  # ".join([self.poem, *map(str, self.violations)])


class Poet:
    """An export's signatures. Instances are thread-safe."""

    def __init__(self, export_dir: str | Path) -> None:
        self._served = Served(export_dir, "poem")

    def write(
        self,
        keywords: str | Sequence[str] = "",
        form: str = forms.AUTO_FORM,
        acrostic: str = "",
        seed: int = 0,
        temperature: float = forms.DEFAULT_TEMPERATURE,
        count: int = 1,
        *,
        theme: str = "",
        opening: str = "",
    ) -> list[Written]:
        """`count` poems for each request, with the seeds `seed`, `seed + 1` and so on.

        A request is one string, whose keywords are split at spaces or commas.
        """
        requests = [keywords] if isinstance(keywords, str) else keywords
        texts = [request for request in requests for _ in range(count)]
        # Seeds wrap round, as the signature takes 64 bits.
        seeds = [(seed + i + 2**63) % 2**64 - 2**63 for _ in requests for i in range(count)]
        shared = {"form": form, "acrostic": acrostic, "temperature": temperature}
        needs_compose = theme or opening or (form != forms.AUTO_FORM and not form[:1].isdigit())
        if needs_compose:
            shared |= {"theme": theme, "opening": opening}
        if form == forms.AUTO_FORM and self._served.format_version == 1:
            shared["form"] = "7x8" if sum(map(str.isalpha, acrostic)) > 4 else forms.DEFAULT_FORM
        columns = {name: [value] * len(texts) for name, value in shared.items()}
        signature = "compose" if needs_compose else "controlled"
        rows = self._run_batches(signature, keywords=texts, seed=seeds, **columns)
        return [Written(x, seed=i, **row) for x, i, row in zip(texts, seeds, rows, strict=True)]

    def check(self, poems: str | Sequence[str], form: str = "") -> list[Checked]:
        """Checks each poem against `form`, or against the form that it fits best."""
        poems = [poems] if isinstance(poems, str) else poems
        rows = self._run_batches("check", poem=poems, form=[form] * len(poems))
        return [Checked(poem, **row) for poem, row in zip(poems, rows, strict=True)]

    def _run_batches(self, signature: str, **columns: Sequence[Any]) -> Iterator[dict[str, Any]]:
        for start in range(0, len(columns["form"]), BATCH_SIZE):
            batch = {name: values[start : start + BATCH_SIZE] for name, values in columns.items()}
            outputs = self._served(signature, **batch)
            for values in zip(*outputs.values(), strict=True):
                row = dict(zip(outputs, values, strict=True))
                violations = json.loads(row.get("violations") or "[]")
                yield row | {"violations": [Violation(**fields) for fields in violations]}


def load(export_dir: str | Path = EXPORT_DIR) -> Poet:
    """The newest export. With the default directories both empty, the weights in the package."""
    if Path(export_dir) == EXPORT_DIR and not list_versions(EXPORT_DIR) and not RUN.exists():
        log.warning("%s holds no run: using the weights that come with tfkg", RUN.path)
        export_dir = export_package_weights()
    return Poet(export_dir)


def export_package_weights() -> Path:
    """The directory of an export of those weights, which the first call on a machine writes."""
    package = Path(__file__).parent
    sources = sorted([*package.rglob("*.py"), *package.parent.glob("ops/*.py")])
    digest = hash_files([pretrained.WEIGHTS, pretrained.THEME_WORDS, *sources])
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = cache / "tfkg" / f"poem-{digest[:16]}"
    if not list_versions(directory):
        log.info("Exporting them to %s, this once", directory)
        runtime.import_tensorflow()
        from tfkg.poem.task import PoemTask
        from tfkg.training.export import write_export

        if task := PoemTask.pretrained(PoemConfig()):
            write_export(task.serving(), directory, "poem")
    return directory
