import argparse
import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from unittest import mock

import pytest
from absl import app, flags

from tests.docs.pages import PAGES, ROOT, Command, File, list_module_commands, read_steps
from tests.training.processes import CONTEXT
from trainers import command_line

REFUSAL = re.compile(r"^(?:  answer +|\()?(?!line)([a-z_]+)(?: at '.*')?: ", re.MULTILINE)


def install_wheel(directory):
    """Installs the wheel in a new virtual environment, and returns that environment's variables.

    The dependencies come from the running environment, so nothing is downloaded.
    """
    source, prefix = directory / "source", directory / "venv"
    for name in ("tfkg", "trainers"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    venv.create(prefix, symlinks=True, with_pip=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    # Unlike a bare path, this runs the .pth file with which setuptools provides TFP's distutils.
    hook = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    (site_packages / "dependencies.pth").write_text(hook)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["PATH"] = f"{prefix / 'bin'}{os.pathsep}{variables['PATH']}"
    pip = [prefix / "bin/python", "-m", "pip"]
    offline = ["--quiet", "--no-index", "--no-deps"]
    subprocess.run(
        [*pip, "wheel", *offline, "--no-build-isolation", source], cwd=directory, check=True
    )
    shutil.rmtree(source)
    (wheel,) = directory.glob("*.whl")
    subprocess.run([*pip, "install", *offline, "--ignore-installed", wheel], check=True)
    return variables


def run_steps(steps, directory, variables):
    """Returns an error for each command that fails, or is refused otherwise than its page shows."""
    errors = []
    for step in steps:
        if isinstance(step, File):
            (directory / step.path).parent.mkdir(exist_ok=True)
            (directory / step.path).write_text(step.content, "utf-8")
        elif step.is_runnable:
            process = subprocess.run(
                ["bash", "-c", step.text],
                cwd=directory,
                env=variables,
                input="",
                capture_output=True,
                encoding="utf-8",
            )
            if process.returncode or "Traceback" in process.stderr:
                errors.append(f"{step.text}\n{process.stderr}")
            elif step.output and REFUSAL.findall(step.output) != REFUSAL.findall(process.stdout):
                errors.append(f"{step.text}\n{process.stdout}")
    return errors


def test_the_installed_wheel_runs_every_command_as_typed(tmp_path):
    variables, directory = install_wheel(tmp_path), tmp_path / "project"
    directory.mkdir()
    (directory / "tests").symlink_to(ROOT / "tests")
    probe = Command("python -c 'import tfkg, sys; assert tfkg.__file__.startswith(sys.prefix)'")
    readme, *others = map(read_steps, PAGES)
    assert sum(step.is_runnable for step in readme if isinstance(step, Command)) >= 3
    errors = run_steps([probe, *readme], directory, variables)
    for index, steps in enumerate(filter(None, others)):
        copy = shutil.copytree(directory, tmp_path / f"page{index}", symlinks=True)
        errors += run_steps(steps, copy, variables)
        shutil.rmtree(copy)
    assert not errors, "\n".join(errors)


def parse_command(module, *arguments):
    """Runs `python -m module arguments` until its parser has accepted or refused them."""

    def stop_after(parse):
        def parse_and_exit(*args):
            if isinstance(result := parse(*args), tuple):
                result[1].workflow.make_config(**result[1].settings)
            sys.exit(0)

        return parse_and_exit

    sys.argv = [module, *arguments]
    with (
        mock.patch.object(app, "run", stop_after(lambda _: flags.FLAGS(sys.argv))),
        mock.patch.object(
            argparse.ArgumentParser, "parse_args", stop_after(argparse.ArgumentParser.parse_args)
        ),
        mock.patch.object(
            command_line, "_parse_arguments", stop_after(command_line._parse_arguments)
        ),
    ):
        runpy.run_module(module, run_name="__main__")


def is_accepted(words):
    process = CONTEXT.Process(target=parse_command, args=words)
    process.start()
    process.join()
    return process.exitcode == 0


def test_every_documented_flag_is_accepted_by_its_parser():
    commands = {tuple(words) for page in PAGES for words in list_module_commands(page)}
    assert len(commands) > 20
    assert [words for words in sorted(commands) if not is_accepted(words)] == []


@pytest.mark.parametrize("module", ["trainers.qa", "benchmarks.scale"])
def test_an_unknown_flag_is_not_accepted(module):
    assert not is_accepted([module, "--unknown_flag=1"])
