"""Turns the text of one poem into its canonical form, or names why it cannot be used."""

import re
from typing import NamedTuple

from tfkg.poem.prosody.forms import MAX_LINE_WIDTH, MAX_POSITIONS, REGULATED_FORMS, Form
from tfkg.poem.prosody.scripts import HAN

OTHER_FORM = "of other forms"

_NOTE = re.compile(r"[（(][^（）()]*[）)]|〖[^〖〗]*〗|【[^【】]*】")
_IGNORED = re.compile(
    r"[\[\]〔〕「」『』“”‘’《》\"']"
)  # Square brackets mark a restored character.
_LINE = re.compile(r"([^\s，。？！；、：,.?!;:/|]+)\s*([。？！.?!、]?)")
_MISSING = re.compile("[□■○●〓{}\ufffd\ue000-\uf8ff]")  # Braces describe an unencoded character.
_ALL_HAN = re.compile(f"[{HAN}]*")
_FORM_BY_LENGTH = {form.length: form for form in REGULATED_FORMS}


class Poem(NamedTuple):
    text: str
    """In its own script. Each line ends with one of `forms.STOPS`."""
    title: str = ""
    tune: str = ""
    """The tune's name if the poem is a ci. Several names are joined by `・`, the usual one last."""

    @property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @property
    def form(self) -> Form | None:
        """The poem's regulated form, if it has the layout of one."""
        return None if self.tune else find_regulated_form(self.lines)


def split_lines(text: str) -> list[str]:
    return re.findall("[^，。、]+", text)


def join_lines(lines: list[str]) -> str:
    """`lines` with a comma after each odd line and a full stop after each even line."""
    return "".join(line + "，。"[index % 2] for index, line in enumerate(lines))


def find_regulated_form(lines: list[str]) -> Form | None:
    form = Form(len(lines[0]), len(lines)) if lines else None
    return form if form in REGULATED_FORMS and len(set(map(len, lines))) == 1 else None


def parse_lines(body: str) -> list[tuple[str, str]]:
    """Each line of `body` with its stop, without notes and quotation marks."""
    for _ in range(3):  # Notes nest, and each pass removes the innermost.
        body = _NOTE.sub("", body)
    return [
        (line, {"": "，", "、": "、"}.get(stop, "。"))
        for line, stop in _LINE.findall(_IGNORED.sub("", body))
    ]


def clean_text(body: str, *, is_ci: bool = False, any_form: bool = False) -> tuple[str, str]:
    """The canonical text of `body`, and the cause for excluding it ("" if there is none).

    Args:
        is_ci: Keeps the stops of `body`, which in a ci mark the rhymes.
        any_form: Accepts old-style poems besides the regulated forms.
    """
    parsed = parse_lines(body)
    lines = [line for line, _ in parsed]
    bare = "".join(lines)
    if not _ALL_HAN.fullmatch(bare):
        return bare, "with missing characters" if _MISSING.search(bare) else "with stray symbols"
    if len(lines) == 1 and (form := _FORM_BY_LENGTH.get(len(bare))):
        lines = [bare[start : start + form.width] for start in range(0, len(bare), form.width)]
    if is_ci and len(parsed) >= 4 and max(map(len, lines)) <= MAX_LINE_WIDTH:
        return "".join(line + stop for line, stop in parsed), ""
    is_old_style = len(lines) >= 4 and all(3 <= len(line) <= MAX_LINE_WIDTH for line in lines)
    is_accepted = not is_ci and (find_regulated_form(lines) or (any_form and is_old_style))
    return join_lines(lines), "" if is_accepted else OTHER_FORM


def split_into_parts(text: str) -> list[str]:
    """Cuts `text` after full stops into parts of at most `MAX_POSITIONS` characters."""
    parts, length = [""], 0
    for sentence in re.findall("(?:[^，。、]+[，、]){0,7}[^，。、]+.", text):
        sentence_length = sum(map(len, split_lines(sentence)))
        if length + sentence_length > MAX_POSITIONS:
            parts, length = [*parts, ""], 0
        parts[-1], length = parts[-1] + sentence, length + sentence_length
    return parts
