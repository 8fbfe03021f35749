"""One description of every form, which the planner and the checker share.

A template fixes a form's lines, tones and rhymes. A regulated form has one for each order of
lines, and a ci tune has one.
"""

from typing import Any, NamedTuple, TypedDict

import numpy as np

from tfkg.poem.prosody import forms
from tfkg.poem.prosody.layout import CI, COUPLET, REGULATED, Layout, build_layout

MAX_RHYME_SETS = 5
TEMPLATES_PER_FORM = len(forms.ORDERS)
FOREIGN_GROUP = -150.0
"""The log-odds of a rhyme group that a form does not use. Only an opening can force one."""
UNUSED_TEMPLATE = -50.0
"""The log-odds of a duplicate or unconventional template. The checker never selects one."""


class Tune(TypedDict):
    """A ci tune, as JSON."""

    names: list[str]
    widths: list[int]
    stops: list[int]
    rhyme_sets: list[int]
    """By line. Lines with the same positive number rhyme with each other."""
    tones: list[list[int]]
    """Sets of tones, `[variation, position]`, from the strictest variation on."""
    echoes: list[int]
    """By position, the earlier position whose character it repeats, or -1."""
    group_counts: list[list[int]]
    """How many of the corpus's ci use each Cilin group, `[rhyme set, group]`."""


class Template(NamedTuple):
    """Arrays or tensors by position, unless noted, after any leading axes."""

    layout: Layout
    kinds: Any
    tones: Any
    """`[variation, position]`. A line must fit one variation throughout."""
    rhyme_sets: Any
    """0 where the position does not rhyme."""
    next_sets: Any
    """The rhyme set of the next full stop."""
    echoes: Any
    group_odds: Any
    """The log-odds of each rhyme group, `[rhyme set, group]`, without set 0."""
    log_odds: Any
    """A scalar: the preference for this template within its form."""


def list_form_names(tunes: list[Tune]) -> list[list[str]]:
    """Each form's names, the usual one first, in the order of `build_templates`."""
    regular = [[str(form)] for form in (*forms.REGULATED_FORMS, *forms.COUPLET_FORMS)]
    return regular + [tune["names"] for tune in tunes]


def build_templates(tunes: list[Tune], rhyme_counts: np.ndarray) -> list[list[Template]]:
    """`TEMPLATES_PER_FORM` templates for each form, padded to `MAX_POSITIONS`.

    Args:
        rhyme_counts: How often the corpus rhymes in each group.
    """
    regular = [
        [_build_regular(form, order, rhyme_counts) for order in forms.ORDERS]
        for form in (*forms.REGULATED_FORMS, *forms.COUPLET_FORMS)
    ]
    unused = [np.float32(UNUSED_TEMPLATE)] * (TEMPLATES_PER_FORM - 1)
    return regular + [
        [template, *(template._replace(log_odds=x) for x in unused)]
        for template in map(_build_tune, tunes)
    ]


def _build_regular(form: forms.Form, order: np.ndarray, rhyme_counts: np.ndarray) -> Template:
    kinds, is_couplet = order[: form.line_count].copy(), form.line_count == 2
    starts_level = forms.PATTERNS[kinds[0], 0, -1] == forms.LEVEL
    if is_couplet and starts_level:
        kinds[1] = kinds[0] - 1  # The opposite of a line that ends level ends oblique.
    patterns = forms.PATTERNS[kinds, :, -form.width :]
    if is_couplet:
        patterns = patterns[:, [0] * forms.NUM_VARIATIONS]
        log_odds = UNUSED_TEMPLATE * starts_level
    else:  # Most poems with lines of seven rhyme their first line, and most others do not.
        log_odds = starts_level * (1.5 if form.width == 7 else -1.5)
    is_rhymed = (patterns[:, 0, -1] == forms.LEVEL) & (not is_couplet)
    return _assemble_template(
        [form.width] * form.line_count,
        [forms.COMMA, forms.FULL_STOP] * (form.line_count // 2),
        COUPLET if is_couplet else REGULATED,
        kinds=kinds,
        tones=np.hstack(list(patterns)),
        rhyme_sets=is_rhymed,
        echoes=[-1] * form.length,
        odds=[_compute_group_odds(rhyme_counts[forms.PINGSHUI_GROUPS], forms.PINGSHUI_GROUPS)],
        log_odds=log_odds,
    )


def _build_tune(tune: Tune) -> Template:
    return _assemble_template(
        tune["widths"],
        tune["stops"],
        CI,
        kinds=[0] * len(tune["widths"]),
        tones=tune["tones"],
        rhyme_sets=tune["rhyme_sets"],
        echoes=tune["echoes"],
        odds=[_compute_group_odds(np.array(x), forms.CILIN_GROUPS) for x in tune["group_counts"]],
        log_odds=0.0,
    )


def _compute_group_odds(counts: np.ndarray, groups: slice) -> np.ndarray:
    odds = np.full(forms.NUM_GROUPS, FOREIGN_GROUP)
    odds[0] = 100 * FOREIGN_GROUP
    # A group with almost no uses has too few characters for a long poem.
    odds[groups] = np.log((counts + 1e-3) / (counts + 1e-3).sum()) - 10 * (counts < 2)
    return odds


def _assemble_template(
    widths: list[int],
    stops: list[int],
    genre: int,
    *,
    kinds: Any,
    tones: Any,
    rhyme_sets: Any,
    echoes: list[int],
    odds: list[np.ndarray],
    log_odds: float,
) -> Template:
    """`kinds` and `rhyme_sets` are by line."""
    layout = build_layout(*map(np.array, (widths, stops, [len(widths)], [genre])))

    def pad_rows(values: Any, fill: int = 0) -> np.ndarray:
        padding = [(0, 0)] * (np.ndim(values) - 1) + [(0, forms.MAX_POSITIONS - sum(widths))]
        return np.pad(np.asarray(values, np.int32), padding, constant_values=fill)

    full_stops = np.flatnonzero(np.array([*stops[:-1], forms.FULL_STOP]) == forms.FULL_STOP)
    next_stops = full_stops[np.searchsorted(full_stops, range(len(stops)))]
    group_odds = np.zeros((MAX_RHYME_SETS, forms.NUM_GROUPS), np.float32)
    group_odds[: len(odds)] = np.reshape(odds, (-1, forms.NUM_GROUPS))
    return Template(
        Layout(*map(pad_rows, layout)),
        pad_rows(np.repeat(kinds, widths)),
        pad_rows(tones, forms.EITHER),
        pad_rows(np.repeat(rhyme_sets, widths) * (layout.column + 1 == layout.width)),
        pad_rows(np.repeat(np.array(rhyme_sets)[next_stops], widths)),
        pad_rows(echoes, -1),
        group_odds,
        np.float32(log_odds),
    )
