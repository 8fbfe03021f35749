"""python -m trainers.poem [train|test|predict|check|export] [flags]"""

import dataclasses
import functools
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from tfkg import poem
from tfkg.errors import UserError
from tfkg.poem.client import STATUS_MESSAGES
from tfkg.poem.prosody.forms import AUTO_FORM, DEFAULT_TEMPERATURE
from tfkg.training.config import FREE, setting
from trainers.command_line import Predict, PredictOptions, main, make_predict_command


@dataclasses.dataclass(frozen=True)
class CheckOptions(PredictOptions):
    form: str = setting(
        AUTO_FORM, "Characters x lines (5x4, 7x4, 5x8, 7x8, 5x2, 7x2), or a ci tune's name", FREE
    )


@dataclasses.dataclass(frozen=True)
class PoemOptions(CheckOptions):
    theme: str = setting("", "What to write about, in modern Chinese", FREE)
    opening: str = setting("", "The first line or lines", FREE)
    acrostic: str = setting("", "The first character of each line", FREE)
    seed: int = setting(0, "The same seed gives the same poem", FREE)
    temperature: float = setting(DEFAULT_TEMPERATURE, "Higher is bolder", FREE, minimum=0)
    count: int = setting(1, "Poems for each input, with seeds counting up", FREE, minimum=1)

    def read_inputs(self, arguments: list[str]) -> Iterable[list[str]]:
        """Keywords are optional beside a theme, an opening, an acrostic or a tune."""
        is_complete = self.theme or self.opening or self.acrostic or not self.form.isascii()
        is_alone = is_complete and not arguments and sys.stdin.isatty()
        batches = iter([] if is_alone else super().read_inputs(arguments))
        if first := next(batches, [""] if is_complete else []):
            yield first
        yield from batches


def make_predictor(export_dir: str, options: PoemOptions) -> Predict:
    controls = {k: v for k, v in dataclasses.asdict(options).items() if k != "json"}
    return reject_unknown_form(functools.partial(poem.load(export_dir).write, **controls), options)


def load_checker(export_dir: str, options: CheckOptions) -> Predict:
    check = functools.partial(poem.load(export_dir).check, form=options.form)
    return reject_unknown_form(check, options)


def reject_unknown_form(predict: Predict, options: CheckOptions) -> Predict:
    """Makes a mistyped `--form` an error of the command, not a status of each input."""

    def run_checked(inputs: list[str]) -> Sequence[Any]:
        results = predict(inputs)
        if options.form != AUTO_FORM and any(x.status == "unknown_form" for x in results):
            raise UserError(f"--form={options.form}: {STATUS_MESSAGES['unknown_form']}")
        return results

    return run_checked


COMMANDS = {
    "check": make_predict_command(
        "Name each poem's form, rhyme and tones, and list its violations",
        load_checker,
        CheckOptions,
    )
}

if __name__ == "__main__":
    main(poem.workflow, PoemOptions, make_predictor, COMMANDS)
