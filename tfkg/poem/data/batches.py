"""Training batches: verses packed into rows, each with what a decoder would be given for it."""

import numpy as np

from tfkg.poem.data.theme_sampler import ThemeSampler, rank_within_groups
from tfkg.poem.data.verses import UNKNOWN, Verses
from tfkg.poem.prosody import forms
from tfkg.poem.prosody.layout import CI, COUPLET, REGULATED, number_within_groups
from tfkg.poem.prosody.readings import find_orders, get_tone_sets

type Arrays = dict[str, np.ndarray]

VERSES_PER_ROW = 6
KEYWORD_COUNT_PROBABILITIES = (0.25, 0.33, 0.2, 0.11, 0.11)
"""The probability that a planned verse has 0 to 4 keywords."""
KEYWORD_LENGTH_PROBABILITIES = (0.35, 0.5, 0.09, 0.04, 0.02)
"""The probability that a keyword has 1 to 5 characters."""
PLAN_PROBABILITY, TONE_CUE_PROBABILITY = 0.55, 0.7


def pack_rows(lengths: np.ndarray, verses_per_row: int, seed: int) -> np.ndarray:
    """Best-fit packing of verses into rows of `MAX_POSITIONS`, `[row, slot]`, padded with -1."""
    rows: list[list[int]] = []
    open_rows: list[list[list[int]]] = [[] for _ in range(forms.MAX_POSITIONS + 1)]
    order = np.random.default_rng(seed).permutation(len(lengths))
    for verse, length in zip(order.tolist(), lengths[order].tolist(), strict=True):
        space = next((n for n in range(length, forms.MAX_POSITIONS) if open_rows[n]), None)
        if space is None:
            rows.append([])
        row = rows[-1] if space is None else open_rows[space].pop()
        row.append(verse)
        if len(row) < verses_per_row:
            open_rows[(space or forms.MAX_POSITIONS) - length].append(row)
    padded = [row + [-1] * (verses_per_row - len(row)) for row in rows]
    return np.array(padded, np.int32).reshape(-1, verses_per_row)


def draw_keywords(
    verses: Verses, salience: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Marks the characters of `counts[verse]` spans of each verse, at most one span to a line.

    A span's log-odds are the mean `salience` of its characters, less if it straddles a pause.
    """
    layout, positions = verses.layout, np.arange(len(salience))
    lines = np.repeat(np.arange(len(verses.widths)), verses.widths)
    line_lengths = 1 + rng.choice(5, len(verses.widths), p=KEYWORD_LENGTH_PROBABILITIES)
    line_lengths = np.minimum(line_lengths, verses.widths)
    lengths, sums = line_lengths[lines], np.concatenate([[0], salience.cumsum()])
    scores = (sums[np.minimum(positions + lengths, len(salience))] - sums[:-1]) / lengths
    straddles = (lengths > 1) & (layout.column % 2 == 1) & (layout.column < layout.width - 3)
    scores += rng.gumbel(size=len(scores)) - 2.5 * straddles
    scores[layout.column + lengths > layout.width] = -np.inf
    starts = np.flatnonzero(rank_within_groups(lines, scores) == 0)
    owners = verses.verse_indices[starts]
    is_chosen = rank_within_groups(owners, scores[starts]) < counts[owners]
    return is_chosen[lines] & (positions >= starts[lines]) & (positions < starts[lines] + lengths)


class BatchBuilder:
    """Args:
    counts: How often each character occurs in the corpus.
    readings: The readings that poets use, `[character, tone, group]`.
    rhyme_counts: How often each character rhymes in each group.
    """

    def __init__(
        self,
        counts: np.ndarray,
        readings: np.ndarray,
        rhyme_counts: np.ndarray,
        theme_sampler: ThemeSampler,
    ) -> None:
        self.tones, self.theme_sampler = get_tone_sets(readings), theme_sampler
        self.rhyme_weights = readings.any(1) * (1 + rhyme_counts)
        self.rhyme_weights[:, 0] = 0
        self.usual_rhymes = self.rhyme_weights[:, : forms.CILIN_GROUPS.start].argmax(1)
        share = (counts + 1) / (counts + 1).sum()
        # Users ask for content words, which are rarer than function words.
        self.salience = -0.4 * np.log(np.maximum(share, 1e-4))
        # The placeholder mostly replaces rare characters, as it does in a request.
        self.masking_probabilities = np.minimum(0.5, 0.01 + 7e-6 / share)

    def build_plain(self, verses: Verses, rows: np.ndarray) -> Arrays:
        """A batch of `rows` (from `pack_rows`) without a plan or a theme."""
        verses = verses.select_verses(rows[rows >= 0])
        return _scatter_into_rows(verses, rows, self._describe_verses(verses), {})

    def build_with_keyword(
        self, verses: Verses, rows: np.ndarray, rng: np.random.Generator
    ) -> Arrays:
        """A batch for the LSTM, in which five verses in six have one keyword."""
        verses = verses.select_verses(rows[rows >= 0])
        counts = rng.random(len(verses)) < 5 / 6
        planned = draw_keywords(verses, self._get_salience(verses), counts, rng)
        return _scatter_into_rows(
            verses, rows, self._describe_verses(verses) | {"planned": planned}, {}
        )

    def build_with_plan(self, verses: Verses, rows: np.ndarray, rng: np.random.Generator) -> Arrays:
        """A batch in which some verses have a theme and, independently, some have a plan."""
        verses = verses.select_verses(rows[rows >= 0])
        layout, salience, size = verses.layout, self._get_salience(verses), len(verses.ids)
        has_plan = rng.random(len(verses)) < PLAN_PROBABILITY
        counts = has_plan * rng.choice(5, len(verses), p=KEYWORD_COUNT_PROBABILITIES)
        planned = draw_keywords(verses, salience, counts, rng)
        is_masked = planned & (rng.random(size) < self.masking_probabilities[verses.ids])
        has_tone = (rng.random(size) < TONE_CUE_PROBABILITY) | (layout.column + 1 == layout.width)
        cues = {
            "kinds": self._find_kinds(verses),
            "rhymes": self._find_rhymes(verses),
            "tones": self.tones[verses.ids] % forms.EITHER * has_tone,
        }
        batch, is_given = self._describe_verses(verses), has_plan[verses.verse_indices]
        batch |= {name: np.where(is_given, cue, batch[name]) for name, cue in cues.items()}
        batch |= {"characters": np.where(is_masked, UNKNOWN, verses.ids), "planned": planned}
        themes = self.theme_sampler.draw_themes(verses, salience, rng)
        return _scatter_into_rows(verses, rows, batch, themes)

    def _get_salience(self, verses: Verses) -> np.ndarray:
        return self.salience[verses.ids] + 2.0 * verses.in_title

    def _describe_verses(self, verses: Verses) -> Arrays:
        """The inputs without a plan. A regulated poem's rhyme is known after its second line."""
        layout, zeros = verses.layout, np.zeros(len(verses.ids), np.int32)
        is_known = (layout.genre == REGULATED) & (layout.line >= 2)
        endings = is_known * (verses.starts[verses.verse_indices] + 2 * layout.width - 1)
        return layout._asdict() | {
            "characters": verses.ids,
            "planned": zeros > 0,
            "kinds": zeros,
            "tones": zeros,
            "rhymes": self.usual_rhymes[verses.ids[endings]] * is_known,
        }

    def _find_kinds(self, verses: Verses) -> np.ndarray:
        """The kind of each character's line, or 0 if its verse follows no regulated order."""
        kinds = np.zeros(len(verses.ids), np.int32)
        for form in (*forms.REGULATED_FORMS, *forms.COUPLET_FORMS):
            positions = verses.find_positions(form, COUPLET if form.line_count == 2 else REGULATED)
            orders = find_orders(self.tones[verses.ids[positions]], form)
            by_line = forms.ORDERS[orders, : form.line_count] * (orders >= 0)[:, None]
            kinds[positions] = np.repeat(by_line, form.width, 1)
        return kinds

    def _find_rhymes(self, verses: Verses) -> np.ndarray:
        """For each character, the rhyme group of the next full stop, or 0 if it does not rhyme."""
        layout = verses.layout
        is_ending = (layout.column + 1 == layout.width) & (layout.stop == forms.FULL_STOP)
        endings = np.flatnonzero(is_ending | np.roll(layout.offset == 0, -1))
        owners, weights = verses.verse_indices[endings], self.rhyme_weights[verses.ids[endings]]
        is_cilin = np.arange(forms.NUM_GROUPS) >= forms.CILIN_GROUPS.start
        # Shi prefer a Pingshui group, and fall back to a Cilin group for an oblique rhyme.
        is_listed = (weights > 0) & (is_cilin | (verses.genres[owners] != CI)[:, None])
        votes = np.zeros((len(verses), forms.NUM_GROUPS), np.int32)
        np.add.at(votes, owners, is_listed)
        is_shared = is_listed & (votes[owners] > 1)
        groups = (is_shared * (votes[owners] + 100 * ~is_cilin)).argmax(1)
        return groups[np.searchsorted(endings, np.arange(len(verses.ids)))]


def _scatter_into_rows(
    verses: Verses, rows: np.ndarray, by_character: Arrays, by_verse: Arrays
) -> Arrays:
    """Arrays `[row, position]` and `[row, slot, ...]`. `slots` is -1 at a padding position."""
    row_indices, slots = np.nonzero(rows >= 0)
    row_lengths = np.bincount(row_indices, verses.lengths, len(rows)).astype(int)
    size = forms.MAX_POSITIONS if rows.shape[1] > 1 else row_lengths.max()
    indices = (row_indices[verses.verse_indices], number_within_groups(row_lengths))
    batch = {"slots": np.full((len(rows), size), -1, np.int32)}
    batch["slots"][indices] = slots[verses.verse_indices]
    for name, values in by_character.items():
        batch[name] = np.zeros((len(rows), size), bool if values.dtype == bool else np.int32)
        batch[name][indices] = values
    for name, values in by_verse.items():
        batch[name] = np.zeros((*rows.shape, *values.shape[1:]), values.dtype)
        batch[name][row_indices, slots] = values
    return batch
