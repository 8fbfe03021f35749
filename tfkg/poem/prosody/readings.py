"""Corrects the dictionary's readings by how a corpus uses each character and word.

The Guangyun (1008) lists every reading, however obscure, and lacks later ones. Tables of readings
are laid out as in `dictionary.py`.
"""

import numpy as np

from tfkg.poem.prosody.forms import (
    CILIN_GROUPS,
    EITHER,
    LEVEL,
    OBLIQUE,
    PINGSHUI_GROUPS,
    Form,
    get_order_tones,
)

WRITING_SHARE, CHECKING_SHARE = 0.15, 0.005
"""The share of a character's uses that a listed reading needs to be written, or to be accepted."""


def get_tone_sets(readings: np.ndarray) -> np.ndarray:
    """The set of tones of each character; 0 if it has no reading."""
    return (readings[..., 0] @ [LEVEL, OBLIQUE]).astype(np.int32)


def find_orders(tones: np.ndarray, form: Form) -> np.ndarray:
    """The order of lines that each poem follows, or -1 if it breaks more than one tone in 14.

    Args:
        tones: The set of tones of each character, `[poem, position]`.
    """
    tones = np.where(tones == 0, EITHER, tones).astype(np.int8)
    breaks = ((tones[:, None] & get_order_tones(form).astype(np.int8)) == 0).sum(-1)
    return np.where(breaks.min(1) <= -(-form.length // 14), breaks.argmin(1), -1)


def find_required_tones(tones: np.ndarray, form: Form) -> np.ndarray:
    """The tones that each poem's order requires, `[poem, position]`; 0 if it follows none."""
    orders = find_orders(tones, form)
    return get_order_tones(form)[orders] * (orders >= 0)[:, None]


def count_rhymes(endings: np.ndarray, others: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How often each character rhymes in each group, `[character, group]`.

    The other endings name the group, so a reading that the dictionary lacks is counted too.

    Args:
        endings: Character ids, `[ending]`.
        others: The ids that each one rhymes with, `[ending, other]`.
        groups: Whether each character is listed in each of the groups to count.
    """
    shared = groups[others].all(1)
    is_named = shared.sum(1) == 1
    counts = np.zeros(groups.shape, np.int32)
    np.add.at(counts, (endings[is_named], shared[is_named].argmax(1)), 1)
    return counts


def select_readings(
    listed: np.ndarray, tone_counts: np.ndarray, rhyme_counts: np.ndarray, min_share: float
) -> np.ndarray:
    """The `listed` readings with `min_share` of a character's uses, and clear unlisted ones."""
    tones = _select_choices(listed[..., 0], tone_counts, min_share)
    readings = np.zeros_like(listed)
    readings[..., 0] = tones
    for groups in (PINGSHUI_GROUPS, CILIN_GROUPS):
        is_listed = listed[..., groups].any(1)
        used = _select_choices(is_listed, rhyme_counts[:, groups], min_share)
        readings[..., groups] = (used & ~is_listed)[:, None] | used[:, None] & listed[..., groups]
    readings[:, 1, PINGSHUI_GROUPS] = False
    return readings & tones[..., None]


def _select_choices(listed: np.ndarray, counts: np.ndarray, min_share: float) -> np.ndarray:
    weights = counts + listed
    share = weights / np.maximum(weights.sum(1, keepdims=True), 1)
    return listed & (share >= min_share) | (counts >= 5) & (share >= min(0.6, 0.2 + 3 * min_share))
