import pytest

from tfkg.qa.network.word_vectors import WordVectors, load_piece_table


@pytest.fixture(scope="session")
def vectors():
    return WordVectors(load_piece_table("auto"))
