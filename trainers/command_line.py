"""The command line that the three trainers share."""

import dataclasses
import functools
import json
import logging
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from absl import flags
from tabulate import tabulate

from tfkg.errors import UserError
from tfkg.ops.escaping import escape_control_characters
from tfkg.ops.suggestions import format_suggestion
from tfkg.training import runtime
from tfkg.training.config import FREE, Settings, get_setting_names, setting
from tfkg.training.workflow import Workflow
from trainers import process, terminal

FLAG_DEFINERS: dict[type, Callable[..., Any]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}

type Predict = Callable[[list[str]], Sequence[Any]]
"""From inputs to dataclasses, whose `str` is the readable result and whose fields are the JSON."""
type Predictor = Callable[[str, Any], Predict]
"""Loads an export directory, given the `PredictOptions`."""


@dataclasses.dataclass(frozen=True)
class PredictOptions(Settings):
    """A trainer subclasses this to add flags to `predict`."""

    json: bool = setting(False, "Print JSON Lines", FREE)

    def read_inputs(self, arguments: list[str]) -> Iterable[list[str]]:
        """Batches of inputs: the arguments if there are any, or else standard input's lines."""
        return terminal.split_batches(arguments) if arguments else terminal.read_input_batches()


@dataclasses.dataclass(frozen=True)
class Invocation:
    """A parsed command line."""

    workflow: Workflow
    settings: dict[str, Any]
    """The flags of the workflow's config that were given."""
    options: Any
    """An instance of the command's `options_class`."""
    arguments: list[str]


@dataclasses.dataclass(frozen=True)
class Command:
    help: str
    run: Callable[[Invocation], None]
    options_class: type[Settings] = Settings
    """The flags that the command takes in addition to those of the workflow's config."""
    takes_arguments: bool = False


def make_predict_command(
    help: str, predictor: Predictor, options_class: type[PredictOptions] = PredictOptions
) -> Command:
    """A command that loads the newest export, and prints one result per input."""

    def run_predictions(invocation: Invocation) -> None:
        export_dir = invocation.workflow.make_config(**invocation.settings).export_dir
        predict = predictor(export_dir, invocation.options)
        for batch in invocation.options.read_inputs(invocation.arguments):
            _print_results(predict(batch), invocation.options)

    return Command(help, run_predictions, options_class, takes_arguments=True)


def main(
    workflow: Workflow,
    options_class: type[PredictOptions],
    predictor: Predictor,
    extra_commands: Mapping[str, Command] | None = None,
) -> None:
    """Runs `sys.argv`. Exits with status 2 after a user's error, and 130 after an interrupt."""
    commands = {
        "train": Command(
            "Train or resume, then test and export the best snapshot (the default)",
            functools.partial(_run_train, predictor),
            options_class,
        ),
        "test": Command("Score a snapshot and write <exp_dir>/metrics.json", _run_test),
        "predict": make_predict_command(
            "Run the newest export on the arguments, or on lines of standard input",
            predictor,
            options_class,
        ),
        "export": Command("Write a snapshot as the next version in <export_dir>", _run_export),
        **(extra_commands or {}),
    }
    process.use_utf8_output()
    runtime.import_context = process.suppress_tensorflow_messages
    logger, handler = logging.getLogger("tfkg"), logging.StreamHandler()
    handler.setFormatter(terminal.EscapingFormatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        if {"-h", "--help"} & set(sys.argv):
            print(_format_help(workflow, commands))
        else:
            command, invocation = _parse_arguments(workflow, commands)
            command.run(invocation)
    except BrokenPipeError:
        sys.stderr.close()
    except (UserError, flags.Error, OSError) as error:
        print(escape_control_characters(f"error: {error}"), file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or "Interrupted", file=sys.stderr)
        sys.exit(130)


def print_metrics(metrics: dict[str, dict[str, float]]) -> None:
    rows = [{"": name, **columns} for name, columns in metrics.items()]
    if rows:
        terminal.print_text(tabulate(rows, headers="keys", floatfmt=".2f") + "\n")


def _parse_arguments(
    workflow: Workflow, commands: dict[str, Command]
) -> tuple[Command, Invocation]:
    values: Any = flags.FlagValues()
    classes = (workflow.config_class, *(command.options_class for command in commands.values()))
    fields = {field.name: field for cls in classes for field in dataclasses.fields(cls)}
    for name, field in fields.items():
        FLAG_DEFINERS[type(field.default)](name, field.default, "", flag_values=values)
    name, *arguments = values(sys.argv)[1:] or ["train"]
    if not (command := commands.get(name)):
        hint = format_suggestion(name, commands) or f"; choose {', '.join(commands)}"
        raise UserError(f"unknown command '{name}'{hint}")
    if arguments and not command.takes_arguments:
        raise UserError(f"{name} takes flags only, not '{arguments[0]}'")
    settings, options = (
        {key: values[key].value for key in get_setting_names(cls) if values[key].present}
        for cls in (workflow.config_class, command.options_class)
    )
    return command, Invocation(workflow, settings, command.options_class(**options), arguments)


def _run_train(predictor: Predictor, invocation: Invocation) -> None:
    workflow, settings, options = invocation.workflow, invocation.settings, invocation.options
    if workflow.large_buffers:
        process.retain_freed_memory()
    if not (trained := workflow.train(**settings)):
        return
    print_metrics(trained.metrics)
    _print_results(predictor(str(trained.export_path), options)(trained.examples), options)
    config = workflow.make_config(**settings)
    predict = ["python", "-m", f"trainers.{workflow.name}", "predict"]
    predict += [f"--export_dir={config.export_dir}"] * ("export_dir" in settings)
    predict += [word for x in trained.examples[:1] for word in ["--"] * x.startswith("-") + [x]]
    next_commands = map(shlex.join, (predict, ["tensorboard", "--logdir", config.exp_dir]))
    terminal.print_text("\n  ".join(["\nTry next:", *next_commands]), sys.stderr)


def _run_test(invocation: Invocation) -> None:
    print_metrics(invocation.workflow.test(**invocation.settings))


def _run_export(invocation: Invocation) -> None:
    terminal.print_text(str(invocation.workflow.export(**invocation.settings)))


def _print_results(results: Sequence[Any], options: PredictOptions) -> None:
    def format_result(result: Any) -> str:
        if options.json:
            return json.dumps(dataclasses.asdict(result), ensure_ascii=False)
        return str(result)

    if results:
        terminal.print_text("\n".join(map(format_result, results)))


def _format_help(workflow: Workflow, commands: dict[str, Command]) -> str:
    def list_flags(settings_class: type[Settings]) -> list[tuple[str, str]]:
        return [
            (f"--{f.name}" + (f"={f.default}" if f.default else ""), f.metadata["help"])
            for f in dataclasses.fields(settings_class)
        ]

    sections = {
        "Commands": [(name, command.help) for name, command in commands.items()],
        "Flags": list_flags(workflow.config_class),
    }
    for name, command in commands.items():
        if name != "train" and (rows := list_flags(command.options_class)):
            sections[f"Flags of {name}"] = rows
    lines = [f"Usage: python -m trainers.{workflow.name} [command] [flags]"]
    for title, rows in sections.items():
        lines += ["", f"{title}:", *(f"  {name:24} {text}" for name, text in rows)]
    return "\n".join(lines).replace("<model>", workflow.name)
