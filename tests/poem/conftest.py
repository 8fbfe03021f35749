import pytest

from tfkg import poem
from tfkg.poem.task import PoemTask


@pytest.fixture(scope="session")
def package_task():
    return PoemTask.pretrained(poem.PoemConfig())


@pytest.fixture(scope="session")
def poet(poem_run):
    """The package's weights after two steps of fine-tuning, through their export."""
    return poem.load(poem_run.export_dir)
