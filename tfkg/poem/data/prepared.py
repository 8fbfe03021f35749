"""What a run stores of its data."""

import dataclasses

import numpy as np

from tfkg.poem.data.cleaning import Poem
from tfkg.poem.data.encoding import add_couplets, encode_poems, select_characters
from tfkg.poem.data.lexicon import Lexicon, learn_lexicon
from tfkg.poem.data.theme_words import ThemeWords
from tfkg.poem.data.verses import Verses
from tfkg.poem.prosody.readings import get_tone_sets


@dataclasses.dataclass(frozen=True)
class PreparedPoems:
    lexicon: Lexicon
    theme_words: ThemeWords
    train: Verses
    dev: Verses
    initial_weights: dict[str, np.ndarray]
    """By variable path. A fine-tuning run stores them, so it does not depend on the release."""


def prepare_poems(
    train: list[Poem],
    dev: list[Poem],
    theme_words: ThemeWords,
    base: Lexicon | None = None,
    with_couplets: bool = True,
) -> PreparedPoems:
    """Encodes both splits and learns the lexicon, which extends `base` if that is given."""
    characters = select_characters(train, base.characters if base else [])
    verses = encode_poems(train, characters, theme_words)
    lexicon = learn_lexicon(train, verses, characters, base)
    if with_couplets:
        verses = add_couplets(verses, get_tone_sets(lexicon.readings))
    return PreparedPoems(lexicon, theme_words, verses, encode_dev(dev, lexicon), {})


def encode_dev(poems: list[Poem], lexicon: Lexicon) -> Verses:
    """The poems that perplexity is measured on: the regulated ones, or all if none is."""
    regulated = [poem for poem in poems if poem.form]
    return encode_poems(regulated or poems, lexicon.characters, ThemeWords.make_empty())
