import numpy as np
import pytest
import tensorflow as tf

from tfkg.ops.folding import build_folding_table, fold_text, make_name_key
from tfkg.ops.strings import fold_strings, make_name_keys


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cœur Perdu", "coeur perdu"),
        ("ÆON Þór", "aeon thor"),
        ("Straße İstanbul Łódź", "strasse istanbul lodz"),
        ("e\u0301 ＡＢ１ ﬁ O’Neil", "e ab1 fi o'neil"),
        ("서울 東京 ガ", "서울 東京 ガ"),
        ("", ""),
    ],
)
def test_folding_gives_expected_text(text, expected):
    assert fold_text(text) == expected
    assert fold_strings(tf.constant([text])).numpy()[0].decode() == expected


def test_graph_folding_equals_python_folding_on_random_strings():
    rng = np.random.default_rng(0)
    alphabet = [*build_folding_table(), *range(32, 0x500), 0x1F600]
    texts = ["".join(map(chr, codes[: codes[0] % 8])) for codes in rng.choice(alphabet, [5000, 7])]
    actual = fold_strings(tf.reshape(texts, [50, 100])).numpy().ravel()
    assert [text.decode() for text in actual] == list(map(fold_text, texts))


def test_name_keys_ignore_spacing_and_punctuation():
    names = ["Price_Range", "price range", "PRICE-RANGÉ"]
    assert set(map(make_name_key, names)) == {"pricerange"}
    assert set(make_name_keys(tf.constant(names)).numpy()) == {b"pricerange"}
