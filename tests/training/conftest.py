import shutil

import pytest

from tests.training.toy import WORKFLOW, make_directory_flags


@pytest.fixture
def flags(tmp_path):
    return make_directory_flags(tmp_path)


@pytest.fixture(scope="session")
def reference_flags(tmp_path_factory):
    """The flags of a finished toy run that was never interrupted. Tests only read it."""
    flags = make_directory_flags(tmp_path_factory.mktemp("reference"))
    WORKFLOW.train(**flags)
    return flags


@pytest.fixture
def finished_flags(reference_flags, flags):
    """The flags of a copy of the reference run."""
    for name, directory in reference_flags.items():
        shutil.copytree(directory, flags[name])
    return flags
