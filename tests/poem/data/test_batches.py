import numpy as np
import pytest

from tfkg.poem import pretrained
from tfkg.poem.data import sources
from tfkg.poem.data.batches import BatchBuilder, draw_keywords, pack_rows
from tfkg.poem.data.prepared import prepare_poems
from tfkg.poem.data.theme_sampler import ThemeSampler
from tfkg.poem.data.theme_words import make_key
from tfkg.poem.prosody.dictionary import GROUP_NAMES
from tfkg.poem.prosody.forms import MAX_POSITIONS


@pytest.fixture(scope="module")
def prepared():
    train, dev = sources.read_splits("")
    poems = [entry._replace(title="送别母亲") for entry in train + dev]
    return prepare_poems(poems, [], pretrained.read_theme_words())


def test_packing_keeps_every_verse_and_fills_the_rows():
    lengths = np.random.default_rng(0).choice([10, 20, 28, 40, 56, 95, 120], 500)
    rows = pack_rows(lengths, 6, seed=0)
    assert sorted(rows[rows >= 0]) == list(range(500))
    row_lengths = (lengths[rows] * (rows >= 0)).sum(1)
    assert row_lengths.max() == MAX_POSITIONS and row_lengths.mean() > 0.9 * MAX_POSITIONS


def test_keywords_are_whole_spans_on_lines_of_their_own(prepared):
    verses, rng = prepared.train, np.random.default_rng(0)
    counts = np.minimum(rng.integers(5, size=len(verses)), verses.line_counts)
    marks = draw_keywords(verses, rng.normal(size=len(verses.ids)), counts, rng)
    starts = marks & (~np.roll(marks, 1) | (verses.layout.column == 0))
    assert np.add.reduceat(starts.astype(int), np.flatnonzero(verses.layout.column == 0)).max() == 1
    np.testing.assert_equal(np.bincount(verses.verse_indices, starts), counts)


def test_a_plan_has_the_poems_own_rhyme_and_a_theme_has_its_title(prepared):
    lexicon, verses, words = prepared.lexicon, prepared.train, prepared.theme_words
    sampler = ThemeSampler(words, lexicon.code_points)
    builder = BatchBuilder(lexicon.counts, lexicon.readings, lexicon.rhyme_counts, sampler)
    (start,) = np.flatnonzero(verses.ids[verses.starts + 4] == lexicon.characters.index("尽"))[:1]
    rows = np.tile([start, -1], (200, 1))
    batch = builder.build_with_plan(verses, rows, np.random.default_rng(0))
    has_plan = batch["kinds"][:, 0] > 0
    assert {GROUP_NAMES[group] for group in batch["rhymes"][has_plan, :20].ravel()} == {"尤"}
    assert not batch["rhymes"][~has_plan, :10].any() and not batch["planned"][~has_plan].any()
    assert (batch["slots"] == [0] * 20 + [-1] * 100).all()
    title_word = words.vectors[words.find_words(np.array(make_key("送别")))]
    has_word = (batch["theme_vectors"][:, 0] == title_word).all(-1).any(-1)
    assert 0.15 < has_word.mean() < 0.5 and batch["theme_is_title"][has_word, 0].all()
