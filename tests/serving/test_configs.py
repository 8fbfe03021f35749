import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from google.protobuf import text_format, wrappers_pb2
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tests.conftest import MODELS
from trainers.terminal import MAX_BATCH_SIZE

CONFIG_DIRECTORY = Path(__file__).parents[2] / "saved_models"


def parse_base_paths(text):
    models = text_format.Parse(text, ModelServerConfig()).model_config_list.config
    assert {model.model_platform for model in models} == {"tensorflow"}
    return {model.name: model.base_path for model in models}


@pytest.fixture
def run_serve_script(tmp_path):
    """Runs a copy of serve.sh, with a server in its path that only prints its arguments."""
    directory = tmp_path / "my models & more"
    shutil.copytree(CONFIG_DIRECTORY, directory, ignore=shutil.ignore_patterns(*MODELS))
    server = tmp_path / "tensorflow_model_server"
    server.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    server.chmod(0o755)

    def run_script(*files):
        for name in files:
            (directory / name).parent.mkdir(parents=True)
            (directory / name).touch()
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
        command = ["bash", directory / "serve.sh"]
        return directory, subprocess.run(command, env=environment, capture_output=True, text=True)

    return run_script


def test_model_config_names_every_model():
    base_paths = parse_base_paths((CONFIG_DIRECTORY / "models.config").read_text())
    assert base_paths == {name: f"/models/{name}" for name in MODELS}


def test_batching_admits_a_command_line_batch():
    """The serving API's package lacks BatchingParameters, so each field is parsed by its type."""
    lines = (CONFIG_DIRECTORY / "batching.config").read_text().splitlines()
    fields = dict(line.split(" ", 1) for line in lines if not line.startswith("#"))
    values = {
        name: text_format.Parse(body.strip("{}"), wrappers_pb2.Int64Value()).value
        for name, body in fields.items()
    }
    assert values.keys() == {"max_batch_size", "batch_timeout_micros", "max_enqueued_batches"}
    assert values["max_batch_size"] >= MAX_BATCH_SIZE


def test_compose_pins_the_image_and_stays_on_loopback():
    service = yaml.safe_load((CONFIG_DIRECTORY / "compose.yaml").read_text())["services"]["serving"]
    assert service["image"] == "tensorflow/serving:2.20.0"
    assert [port.split(":")[0] for port in service["ports"]] == ["127.0.0.1"] * 2


def test_only_exported_models_are_served(run_serve_script):
    directory, process = run_serve_script(
        "qa/.tfkg-partial/saved_model.pb", "poem/12/saved_model.pb"
    )
    flags = dict(line.partition("=")[::2] for line in process.stdout.splitlines())
    assert parse_base_paths(Path(flags["--model_config_file"]).read_text()) == {
        "poem": f"{directory}/poem"
    }
    assert Path(flags["--batching_parameters_file"]).exists()


def test_no_export_is_an_error(run_serve_script):
    _, process = run_serve_script()
    assert process.returncode == 2 and "holds no export" in process.stderr
