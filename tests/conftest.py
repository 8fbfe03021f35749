"""Each real model, trained on its embedded sample and exported once for the whole session."""

import dataclasses
import importlib
import json
from pathlib import Path

import pytest

MODELS = ("qa", "hsmm", "poem")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Sends each model's tests to one worker, so that its session fixture trains once."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        directory = item.path.relative_to(Path(__file__).parent).parts[0]
        item.add_marker(pytest.mark.xdist_group(parameters.get("each_run", directory)))


@dataclasses.dataclass(frozen=True)
class Run:
    """Tests share these directories, so they only read them."""

    name: str
    settings: dict
    exp_dir: Path
    export_dir: Path
    metrics: dict
    examples: list


def read_test_settings(name):
    """The flags in `tests/<name>/settings.json`, which make training quick."""
    return json.loads((Path(__file__).parent / name / "settings.json").read_text())


def train_model(name, tmp_path_factory):
    root, settings = tmp_path_factory.getbasetemp(), read_test_settings(name)
    directories = {"exp_dir": root / "runs" / name, "export_dir": root / "saved_models" / name}
    trained = importlib.import_module(f"tfkg.{name}").workflow.train(**settings | directories)
    return Run(name, settings, **directories, metrics=trained.metrics, examples=trained.examples)


@pytest.fixture(scope="session")
def qa_run(tmp_path_factory):
    return train_model("qa", tmp_path_factory)


@pytest.fixture(scope="session")
def hsmm_run(tmp_path_factory):
    return train_model("hsmm", tmp_path_factory)


@pytest.fixture(scope="session")
def poem_run(tmp_path_factory):
    return train_model("poem", tmp_path_factory)


@pytest.fixture(scope="session", params=MODELS)
def each_run(request):
    return request.getfixturevalue(f"{request.param}_run")
