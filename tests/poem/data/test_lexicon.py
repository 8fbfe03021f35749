import random

import numpy as np
import tensorflow as tf

from tfkg.poem.data.cleaning import Poem
from tfkg.poem.data.prepared import prepare_poems
from tfkg.poem.data.theme_tokenizer import tokenize_themes
from tfkg.poem.data.theme_words import ThemeWords, make_key
from tfkg.poem.prosody import forms, scripts
from tfkg.poem.prosody.readings import WRITING_SHARE, select_readings


def learn_lexicon(poems):
    return prepare_poems(poems, [], ThemeWords.make_empty()).lexicon


def test_the_corpus_overrules_the_dictionary_only_with_evidence():
    listed = np.zeros((3, 2, forms.NUM_GROUPS), bool)
    listed[:2, :, 0] = listed[:2, 0, 5] = True
    tone_counts, rhyme_counts = np.zeros((3, 2), int), np.zeros((3, forms.NUM_GROUPS), int)
    tone_counts[[0, 2], 0] = rhyme_counts[[0, 2], [5, 7]] = 50
    used = select_readings(listed, tone_counts, rhyme_counts, WRITING_SHARE)
    expected = [[[0, 0], [0, 5]], [[0, 0], [0, 5], [1, 0]], [[0, 0], [0, 7]]]
    assert [np.argwhere(row).tolist() for row in used] == expected


def test_spellings_are_learned_by_context():
    lines = ["白髮一二三，"] * 2 + ["花發一二三，"] * 2
    lexicon = learn_lexicon([Poem("".join(lines)), Poem("".join(lines[:1] * 3 + lines[3:]))])
    assert chr(lexicon.spellings[lexicon.characters.index("发")]) == "髮"
    assert {chr(point) for point in lexicon.context_spellings[:, 1]} == {"髮", "發"}


def test_simplifying_folds_variants_and_keeps_every_position():
    assert scripts.to_simplified("乾坤隠者鴈歸後簷") == "乾坤隐者雁归后檐"


def test_a_tune_with_changing_rhymes_is_derived_from_its_examples():
    rng = random.Random(0)
    level, oblique = "东花山天秋林", "雪送马去酒日"

    def write_ci():
        first = rng.sample(rng.choice(["月雪别", "酒柳手", "路去住"]), 2)
        second = rng.sample(rng.choice(["东风红", "花家斜", "秋楼流"]), 2)
        echo, free = rng.choice(level), rng.choice(level + oblique)
        return (
            f"{free}{rng.choice(level)}{first[0]}。{echo}{first[1]}。"
            f"{echo}{rng.choice(oblique)}{second[0]}。{rng.choice(oblique)}{second[1]}。"
        )

    (tune,) = learn_lexicon([Poem(write_ci(), tune="别名・正名") for _ in range(60)]).tunes
    assert (tune["names"], tune["widths"]) == (["正名", "别名"], [3, 2, 3, 2])
    assert tune["rhyme_sets"] == [1, 1, 2, 2]
    assert "".join(forms.TONE_NAMES[x] for x in tune["tones"][0]) == "中平仄平仄平仄平仄平"
    assert tune["echoes"] == [-1] * 5 + [3] + [-1] * 4


def test_theme_words_are_the_matches_that_no_other_match_contains():
    rng = random.Random(0)
    words = {"".join(rng.choices("山水月", k=rng.randint(1, 4))) for _ in range(25)}
    words = ["", *sorted(words, key=make_key)]
    texts = ["".join(rng.choices("山水月风a", [4, 4, 4, 1, 1], k=9)) for _ in range(200)]
    code_points = tf.constant([[*map(ord, text)] for text in texts])
    found = tokenize_themes(code_points, tf.constant([*map(make_key, words)], tf.int64)).numpy()
    for text, row in zip(texts, found, strict=True):
        spans = [(i, j) for i in range(9) for j in range(i + 1, 10) if text[i:j] in words]
        maximal = [(i, j) for i, j in spans if sum(a <= i and j <= b for a, b in spans) == 1]
        assert [words[index] for index in row if index] == [text[i:j] for i, j in maximal]
