import pytest

from tfkg.text.splits import split_train_dev


@pytest.mark.parametrize("key_count", [1, 2, 3, 10])
def test_dev_shares_no_key_with_train(key_count):
    for seed in range(100):
        examples = [(f"{seed} {key}", copy) for copy in range(2) for key in range(key_count)]
        train, dev = split_train_dev(examples, lambda example: example[0])
        assert sorted(train + dev) == sorted(examples)
        assert not {key for key, _ in train} & {key for key, _ in dev}
        assert len(train) >= len(dev) and bool(dev) == (key_count > 1)


def test_a_keys_split_does_not_depend_on_the_other_examples():
    keys = [f"record {index}" for index in range(2000)]
    dev = split_train_dev(keys, str)[1]
    assert 160 < len(dev) < 240
    assert split_train_dev(keys[::-2], str)[1] == [key for key in keys[::-2] if key in dev]
