import gzip
import logging

import pytest


@pytest.fixture
def write_file(tmp_path, caplog):
    """Writes text under `tmp_path`, gzipped if the name says so. Also captures the counts."""
    caplog.set_level(logging.INFO, "tfkg")

    def write_text(name, text):
        data = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write_text
