"""What preparation learns about words and values by counting, before the network trains."""

import dataclasses
import enum
from dataclasses import field

UNKNOWN, END = 0, 1
"""The ids of the two special words."""
SPECIAL_WORDS = ("<unknown word>", "<end of text>")

MIN_COMMON_COUNT = 120

OBJECT, SUBJECT, NAME = range(3)
ROLE_COUNT = 3
"""A fact has a slot for each role. Slot `3 * fact + role` is token `word_count + slot`."""


class Mode(enum.IntEnum):
    """How a text states a fact. The token that first does so is the fact's *anchor*."""

    ABSENT = 0
    """Padding."""
    COPIED = 1
    """By its value."""
    VALUE_CUED = 2
    """By a word that indicates its value."""
    FIELD_CUED = 3
    """By a word that indicates its value or its field."""
    LATENT = 4
    """By no particular token. It only conditions the text, as a dialogue act does."""
    NAMED = 5
    """By its name and value, as an unseen field is, because too few texts state it."""
    REFUSED = 6
    """Training gave no way to state it."""


@dataclasses.dataclass(frozen=True)
class Lexicon:
    """A *symbol* is an act `inform(`, a field `food[`, a field's value `food[thai]` or a relation
    `capital|`. A default instance copies every value and knows no word."""

    symbol_modes: dict[str, int] = field(default_factory=dict)
    """The `Mode` of each symbol of the training records. A field's applies to unseen values."""
    default_act: str = "("
    """The act of a record that has none, if every training record has one."""
    list_fields: list[str] = field(default_factory=list)
    repeated_fields: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    """The features of facts that have an embedding."""

    words: list[str] = field(default_factory=lambda: list(SPECIAL_WORDS))
    """The output vocabulary: the special words, the cues, then by descending frequency."""
    indicated_symbols: dict[str, str] = field(default_factory=dict)
    """The symbol that a word makes likely."""
    cue_symbols: dict[str, str] = field(default_factory=dict)
    """The field or value that a word states. These words are a subset of the former."""
    required_symbols: dict[str, str] = field(default_factory=dict)
    """The symbol without which a word is not generated. "" excludes it from every record."""

    word_spellings: dict[str, str] = field(default_factory=dict)
    no_space_before: list[str] = field(default_factory=list)
    no_space_after: list[str] = field(default_factory=list)
    capitalizes_sentences: bool = True
    value_spellings: dict[str, str] = field(default_factory=dict)
    """The usual spelling of each training value that texts do not copy letter for letter."""
    drops_qualifiers: bool = False
    """Whether texts write the graph name `Mercury (planet)` as `Mercury`."""
    date_styles: list[list[str]] = field(default_factory=list)
    """For each style, commonest first, 12 x 31 dates with `{}` in place of the year."""
    article_prefixes: dict[str, bool] = field(default_factory=dict)
    """Whether a word with this prefix takes `an`. Empty unless the texts follow that rule."""

    @property
    def common_count(self) -> int:
        """The number of leading `words`, every cue included, with a softmax for each state."""
        count = max(MIN_COMMON_COUNT, len(self.cue_symbols) + MIN_COMMON_COUNT // 2)
        return min(count, max(len(self.words) - 1, len(SPECIAL_WORDS) + len(self.cue_symbols)))
