"""Escapes the characters that a terminal would interpret instead of printing."""

import json
import re

# C0 and C1 controls, DEL, bidirectional overrides and isolates, and lone surrogates.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str, keep: str = "") -> str:
    r"""Replaces each control character that is not in `keep` by its JSON escape sequence.

    >>> print(escape_control_characters("a\x1b[2J\rb"))
    a\u001b[2J\rb
    """

    def escape_match(match: re.Match[str]) -> str:
        return match[0] if match[0] in keep else json.dumps(match[0])[1:-1]

    return _CONTROL_CHARACTER.sub(escape_match, text)
