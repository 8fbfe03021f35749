"""The name normaliser in Python. `tfkg.ops.strings` applies the same table inside a graph."""

import functools
import re
import unicodedata

MAX_FOLDED_CODE_POINT = 0x2FFFF
"""No character above this one has a case or a decomposition."""

_COMBINING_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_UNDECOMPOSED = str.maketrans(
    {"œ": "oe", "æ": "ae", "þ": "th", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i"}
    | {"‘": "'", "’": "'", "“": '"', "”": '"'}
)
"""Letters and quotation marks to which Unicode gives no decomposition into ASCII."""


@functools.cache
def build_folding_table() -> dict[int, str]:
    """The replacement of each code point that folding changes, in ascending order."""
    table = {}
    for code_point in range(MAX_FOLDED_CODE_POINT + 1):
        character = chr(code_point)
        folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
        folded = folded.translate(_COMBINING_ACCENTS).translate(_UNDECOMPOSED)
        if (folded := unicodedata.normalize("NFC", folded)) != character:
            table[code_point] = folded
    return table


def fold_text(text: str) -> str:
    """`text` without letter case, accents, ligatures or compatibility forms.

    >>> fold_text("Cœur Perdu, ÞÓR")
    'coeur perdu, thor'
    """
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text.translate(build_folding_table()))


def make_name_key(name: str) -> str:
    """The folded letters and digits of `name`, which equal spellings of one name share.

    >>> make_name_key("Price_Range") == make_name_key("price range")
    True
    """
    return re.sub(r"[\W_]", "", fold_text(name))
