"""Finds a data directory's poem files, and splits their poems into train and dev."""

import logging
from pathlib import Path

from tfkg.errors import UserError
from tfkg.poem.data.cleaning import Poem
from tfkg.poem.data.corpus import list_poem_files, read_corpus
from tfkg.poem.data.encoding import LARGE_CORPUS_SIZE
from tfkg.poem.prosody.scripts import to_simplified
from tfkg.text.files import find_file
from tfkg.text.splits import split_train_dev

SAMPLE_DIRECTORY = Path(__file__).parents[1] / "assets" / "sample"

log = logging.getLogger(__name__)


def find_split_files(data_dir: str) -> tuple[list[Path], list[Path]]:
    """The train files and the dev files, in `train/` and `dev/` or named so. Dev may be empty."""
    root = Path(data_dir) if data_dir else SAMPLE_DIRECTORY
    if root.is_file():
        return [root], []
    collections = [find_file(root, "全唐诗", "全唐詩"), find_file(root, "宋词", "宋詞")]
    train, dev = [], []
    for directory in [path for path in collections if path] or [root]:
        train_files, dev_files, test_files = (
            _list_split_files(directory, split) for split in ("train", "dev", "test")
        )
        others = [path for path in list_poem_files(directory) if path not in dev_files + test_files]
        train += train_files or others
        dev += dev_files
    if not train:
        raise UserError(f"{root} holds no .json or .txt files of poems, and no train directory")
    return train, dev


def read_splits(data_dir: str) -> tuple[list[Poem], list[Poem]]:
    """Train and dev poems, as written. No dev poem is also in train, in either script."""
    train_files, dev_files = find_split_files(data_dir)
    train = _read_split("Train", train_files)
    texts = [poem.text for poem in train]
    keys = dict(zip(texts, to_simplified("\n".join(texts)).split("\n"), strict=True))
    if not dev_files:
        one_in = 100 if len(train) >= LARGE_CORPUS_SIZE else 10
        train, dev = split_train_dev(train, lambda poem: keys[poem.text], one_in)
        log.info("Dev: %s of them, cut by a hash of their text", f"{len(dev):,}")
        return train, dev
    dev = _read_split("Dev", dev_files)
    held_out = {to_simplified(poem.text) for poem in dev}
    if not (train := [poem for poem in train if keys[poem.text] not in held_out]):
        raise UserError(f"{train_files[0]}: training needs a poem that is not also in dev")
    return train, dev


def read_dev(data_dir: str) -> list[Poem]:
    """The dev poems of `read_splits`, without reading train if dev has its own files."""
    _, dev_files = find_split_files(data_dir)
    return _read_split("Dev", dev_files) if dev_files else read_splits(data_dir)[1]


def _list_split_files(directory: Path, split: str) -> list[Path]:
    path = find_file(directory, split, f"{split}.txt", f"{split}.json")
    return list_poem_files(path) if path and path.is_dir() else [path] if path else []


def _read_split(split: str, files: list[Path]) -> list[Poem]:
    corpus = read_corpus(files)
    if not corpus.poems:
        raise UserError(
            f"{files[0] if len(files) == 1 else files[0].parent}: {corpus}. "
            "A poem in a text file has 4 or 8 lines of 5 or 7 characters"
        )
    log.info("%s: %s", split, corpus)
    return corpus.poems
