import dataclasses
import io
import json
import logging
import os
import pty
import select
import subprocess
import sys

import pytest

from tests.training import toy
from tfkg.training import runtime
from tfkg.training.config import FREE, Settings, setting
from trainers import command_line


@dataclasses.dataclass(frozen=True)
class EchoOptions(Settings):
    repeat_count: int = setting(1, "Repetitions", FREE)


def run_echo(invocation):
    print(invocation.settings, invocation.arguments * invocation.options.repeat_count)


@pytest.fixture
def run_command(monkeypatch, capsys):
    """Runs the toy model's command line, and returns its exit status, stdout and stderr."""

    def run_main(*arguments, stdin=b"", **flags):
        argv = ["toy", *arguments, *(f"--{name}={value}" for name, value in flags.items())]
        monkeypatch.setattr(sys, "argv", argv)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        monkeypatch.setattr(runtime, "import_context", runtime.import_context)
        monkeypatch.setattr(logging.getLogger("tfkg"), "handlers", [])
        monkeypatch.setattr(logging.getLogger("tfkg"), "propagate", True)
        echo = command_line.Command("Print the arguments", run_echo, EchoOptions, True)
        try:
            command_line.main(
                toy.WORKFLOW, command_line.PredictOptions, toy.load_predictor, {"echo": echo}
            )
        except SystemExit as error:
            return error.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run_main


def test_predict_reads_lines_as_people_save_them(run_command, reference_flags):
    lines = b"\xef\xbb\xbfa\r\n\n b \n" + b"a\n" * 300 + b"\xff\nb"
    status, stdout, _ = run_command("predict", "--json", stdin=lines, **reference_flags)
    assert status == 0
    assert [json.loads(line)["id"] for line in stdout.splitlines()] == [0, -1, 1, *[0] * 300, -1, 1]


def test_control_characters_never_reach_the_terminal(run_command, reference_flags):
    word = "é\x1b[2J\r\x9b\u202e"
    assert run_command("predict", word, **reference_flags)[1] == (
        "é\\u001b[2J\\r\\u009b\\u202e\n  id -1\n"
    )
    stdout = run_command("predict", "--json", word, **reference_flags)[1]
    assert stdout[:-1].isprintable() and json.loads(stdout)["word"] == word
    assert run_command("test", exp_dir="a\n\x1b")[2].startswith("error: a\\n\\u001b holds no run")


def test_results_are_utf8_in_an_ascii_locale(run_command, reference_flags, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "ascii"))
    run_command("predict", "月", **reference_flags)
    assert output.getvalue().decode().startswith("月")


def test_a_terminal_gets_a_prompt_and_history():
    script = (
        "from trainers.terminal import read_input_batches\n"
        "for batch in read_input_batches(): print('got', batch)"
    )
    controller, terminal = pty.openpty()

    def read_until_prompt(timeout=60):
        output = b""
        while not output.endswith(b"> "):
            assert select.select([controller], [], [], timeout)[0], output
            output += os.read(controller, 1024)
        return output

    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    environment = os.environ | {"TERM": "dumb", "INPUTRC": os.devnull}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **streams) as process:
        try:
            read_until_prompt()
            for keys, expected_count in [(b"first\n", 1), (b"\n", 0), (b"\x10\n", 1)]:  # Ctrl-P.
                os.write(controller, keys)
                assert read_until_prompt().count(b"got ['first']") == expected_count
            os.write(controller, b"\x04")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(controller)
            os.close(terminal)


def test_a_model_adds_a_command(run_command):
    assert run_command("echo", "a", repeat_count=2, width=3) == (0, "{'width': 3} ['a', 'a']\n", "")


def test_help_lists_a_models_own_flags_and_commands(run_command):
    status, stdout, _ = run_command("--help")
    assert status == 0
    for expected in ("--width=8", "runs/toy", "Print the arguments", "Flags of echo:\n  --repeat"):
        assert expected in stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit"], "unknown command 'fit'; choose train, test"),
        (["predcit"], "did you mean 'predict'?"),
        (["test", "extra"], "takes flags only"),
        (["--widht=3"], "widht"),
        (["--width=wide"], "--width=wide"),
        (["--batch_size=0"], "--batch_size must be at least 1"),
        (["--learning_rate=nan"], "--learning_rate must be"),
        (["test"], "holds no run"),
        (["predict", "a"], "holds no export"),
    ],
)
def test_a_user_error_prints_one_line_and_exits_with_2(run_command, flags, arguments, cause):
    status, stdout, stderr = run_command(*arguments, **flags)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1) and cause in stderr


def test_an_unknown_snapshot_lists_the_known_ones(run_command, reference_flags):
    status, _, stderr = run_command("test", snapshot_name=5, **reference_flags)
    assert status == 2 and "no snapshot 5; it has 00000004, 00000008" in stderr
