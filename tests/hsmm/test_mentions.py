"""The mention finder, date styles, and the choice of `a` or `an`."""

import pytest
import tensorflow as tf

from tfkg.hsmm.data.articles import ArticleChooser, build_prefix_table, learn_article_prefixes
from tfkg.hsmm.data.examples import find_mentions, parse_examples
from tfkg.hsmm.data.lexicon import Lexicon, Mode
from tfkg.hsmm.data.pairs import Pair
from tfkg.hsmm.data.spelling import ValueSpeller, learn_date_styles

MENTION_CASES = [
    ("a[Cœur Perdu], b[£20-25]", "COEUR-perdu costs £20-£25.", "<1o> costs <2o>."),
    (
        "a[T (for Teen)], b[A]",
        "It's a T (for Teen) game, grade A.",
        "It's a <1o> game, grade <2o>.",
    ),
    ("a[New York], b[York]", "New York, not York or Yorkshire", "<1o>, not <2o> or Yorkshire"),
    ("cost[high], b[high]", "A high b and a high cost", "A <2o> b and a <1o> cost"),
    ("Acme_Inc.|b|16000.0", "Acme Inc. has 16,000", "<1s> has <1o>"),
    ("Alan_Shepard|b|Io_(moon)", "Io hosts Shepard, no shepard", "<1o> hosts <1s>, no shepard"),
    (
        "P|city|Q\nQ|b|R",
        "Q has R. Its twin, so they say, is P, city Q",
        "<2s> has <2o>. Its twin, so they say, is <1s>, city <1o>",
    ),
    ("P|unseenName|Q", "P's unseen name is Q", "<1s>'s <1n> is <1o>"),
]
AN_PHRASES = (
    "NHS trust|honest|hour|MP3|FBI|SUV|X-ray|HTML|8-bit|11th|18,000|1800s|80|Icelandic|Ölandic|"
    'umbrella|uninformed|M rating|RPG|MMORPG|iPhone|"old" inn|F|Uzbek|mRNA|S3'
)
A_PHRASES = (
    "UX|Ugandan|European|one-off|university|unicorn|US|UN|USB|NASA|FIFA|RAM|hotel|ewe|110|1,100|"
    "5|user|Ukrainian|eulogy|PC|Xena|U-boat|house|yak|Zzyzx"
)


def test_mentions_become_slots():
    symbols = dict.fromkeys(["(", "a[", "b[", "cost[", "b|", "city|"], Mode.COPIED)
    examples = parse_examples([Pair(record, text) for record, text, _ in MENTION_CASES])
    find_mentions(examples, Lexicon(symbol_modes=symbols))
    for example, (*_, expected) in zip(examples, MENTION_CASES, strict=True):
        slots = {i: f" <{fact}{'osn'[role]}>" for i, (fact, role) in example.mentions.items()}
        assert "".join(slots.get(i, p) for i, p in enumerate(example.parts)).strip() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Born on March 3rd, 1990.", "December 22nd, 2004"),
        ("Born on 3 March 1990.", "22 December 2004"),
        ("Geboren am 3. März 1990.", "22. Dezember 2004"),
        ("Born on 1990-03-03.", "2004-12-22"),
        ("Born long ago.", "2004-12-22"),
    ],
)
def test_dates_follow_the_training_texts(text, expected):
    speller = ValueSpeller(Lexicon(date_styles=learn_date_styles([("1990-03-03", text)])))
    spelled = speller.spell_values(
        tf.constant(["2004-12-22", "2004-02-31", "22"]), tf.constant(True)
    )
    assert [value.decode() for value in spelled.numpy()] == [expected, "2004-02-31", "22"]


def test_articles_follow_the_sound():
    phrases = f"{AN_PHRASES}|{A_PHRASES}".split("|")
    takes_an = ArticleChooser(build_prefix_table()).starts_with_vowel(tf.constant(phrases)).numpy()
    assert [p for p, an in zip(phrases, takes_an, strict=True) if an] == AN_PHRASES.split("|")


def test_articles_are_left_alone_in_other_languages():
    assert learn_article_prefixes(["It is a pub near an inn."])
    assert not learn_article_prefixes(["Es liegt an der Elbe.", "Va a Italia y a Perú."])
