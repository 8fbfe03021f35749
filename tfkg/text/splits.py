"""The policy that cuts a dev split from the training data."""

import zlib
from collections.abc import Callable, Sequence


def split_train_dev[T](
    examples: Sequence[T], get_key: Callable[[T], str], one_in: int = 10
) -> tuple[list[T], list[T]]:
    """Splits `examples` into train and dev, keeping their order.

    Examples with equal keys stay in one split. A key is held out if its CRC-32 is a multiple of
    `one_in`, so its split depends neither on the machine nor on the other examples. If that holds
    out no key, or more than half of them, only the key with the lowest hash is held out. With
    fewer than two keys, dev is empty: a training example is never also a dev example.
    """
    keys = [get_key(example) for example in examples]
    hashes = {key: zlib.crc32(key.encode()) for key in keys}
    dev_keys = {key for key, value in hashes.items() if value % one_in == 0}
    if not 0 < len(dev_keys) <= len(hashes) / 2:
        dev_keys = {min(hashes, key=lambda key: (hashes[key], key))} if len(hashes) > 1 else set()
    train: list[T] = []
    dev: list[T] = []
    for key, example in zip(keys, examples, strict=True):
        (dev if key in dev_keys else train).append(example)
    return train, dev
