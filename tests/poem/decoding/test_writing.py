"""What an export promises of the poems that it writes."""

import random

import pytest

from tfkg.ops.status_messages import SHARED_MESSAGES
from tfkg.poem.client import STATUS_MESSAGES
from tfkg.poem.data.cleaning import split_lines
from tfkg.poem.prosody.forms import REGULATED_FORMS
from tfkg.training.served import Served

WORDS = "月 云 涞 强子 春风 故人 白日 长安 梅花 落叶 黄鹤楼 人工智能 𠮷 鸳鸯 悠悠 十".split()


def get_widths(text):
    return [*map(len, split_lines(text))]


@pytest.mark.parametrize("form", REGULATED_FORMS, ids=str)
def test_poems_hold_their_keywords_and_keep_the_rules(poet, form):
    rng = random.Random(0)
    requests = [" ".join(rng.sample(WORDS, 1 + row % 4)) for row in range(24)]
    for written in poet.write(requests, form=str(form)):
        assert get_widths(written.poem) == [form.width] * form.line_count
        assert all(word in written.poem for word in written.keywords.split())
        assert (written.form, written.violations) == (str(form), [])
        for character in set(written.poem) - set(written.keywords + "，。"):
            assert written.poem.replace(character * 2, character).count(character) == 1


def test_a_keyword_that_fits_no_pattern_appears_and_is_reported(poet):
    (written,) = poet.write("白日落雪月", form="5x4")
    line = split_lines(written.poem).index("白日落雪月") + 1
    assert {(x.line, x.rule) for x in written.violations} == {(line, "tone")}
    assert f"line {line}, character" in str(written)


@pytest.mark.parametrize("word", ["生长", "灾难", "树干"])
def test_a_word_decides_the_tone_of_a_character_with_two(poet, word):
    for written in poet.write(word, count=20):
        index = written.poem.index(word) + 1
        assert index % 8 not in (1, 3, 5, 6) or written.tones[index] == "仄"
        assert written.poem[index + 1] != "。"


@pytest.mark.parametrize("acrostic", ["山高水长", "白月", "涞水人家"])
def test_acrostics_head_the_lines_beside_the_keywords(poet, acrostic):
    for written in poet.write(["", "山色 梅"], form="5x4", acrostic=acrostic, count=3):
        assert written.poem[::6].startswith(acrostic) and not written.violations
        assert all(word in written.poem for word in written.keywords.split())


def test_a_long_acrostic_takes_eight_lines_by_default(poet):
    (written,) = poet.write(acrostic="祝你生日快乐")
    assert (written.form, written.poem[::8][:6]) == ("7x8", "祝你生日快乐")


@pytest.mark.parametrize(
    ("opening", "start", "form", "rhyme_group"),
    [
        ("床前明月光", "床前明月光，", "5x4", "阳"),
        ("“白日依山尽, 黄河入海流!”", "白日依山尽，黄河入海流。", "5x4", "尤"),
        ("朝辞白帝彩云间千里江陵一日还", "朝辞白帝彩云间，千里江陵一日还。", "7x4", "删"),
        (
            "国破山河在\n城春草木深\n感时花溅泪\n恨别鸟惊心",
            "国破山河在，城春草木深。感时",
            "5x8",
            "侵",
        ),
    ],
)
def test_an_opening_sets_the_form_tones_and_rhyme(poet, opening, start, form, rhyme_group):
    for written in poet.write("酒", opening=opening, count=3):
        assert written.poem.startswith(start) and "酒" in written.poem
        assert (written.form, written.rhyme_group, written.violations) == (form, rhyme_group, [])


def test_an_opening_with_an_oblique_rhyme_is_continued_in_it(poet):
    for written in poet.write(opening="春眠不觉晓，处处闻啼鸟。", count=3):
        assert written.tones[-2] in "仄中" and written.poem[-2] not in "晓鸟"


@pytest.mark.parametrize("first", ["海内存知己", "书山有路勤为径", "养天地正气"])
def test_a_couplets_second_line_opposes_the_first(poet, first):
    for written in poet.write(opening=first, form=f"{len(first)}x2", count=4):
        upper, lower = split_lines(written.tones)
        pairs = {upper[i] + lower[i] for i in (*range(1, len(first), 2), -1)}
        assert not pairs & {"平平", "仄仄"} and not written.violations
        assert not set(first) & set(split_lines(written.poem)[1])


def test_every_tune_is_written_to_its_pattern(poet, package_task):
    assert len(package_task.lexicon.tunes) >= 30
    for tune in package_task.lexicon.tunes[:30]:
        (written,) = poet.write("春风", form=tune["names"][-1])
        assert (get_widths(written.poem), written.form) == (tune["widths"], tune["names"][0])
        assert "春风" in written.poem and not written.violations


def test_tunes_have_their_changing_rhymes_and_refrains(poet):
    (changing,) = poet.write(form="菩薩蠻", opening="平林漠漠烟如织")
    assert "".join(line[-1] for line in split_lines(changing.tones)) == "仄仄平平仄仄平平"
    assert len(changing.rhyme_group.split()) == 4
    lines = split_lines(poet.write(form="如梦令")[0].poem)
    assert [*map(len, lines)] == [6, 6, 5, 6, 2, 2, 6] and lines[4] == lines[5]


def test_a_modern_theme_sets_the_subject_without_being_copied(poet):
    def count_poems(theme, characters):
        poems = [written.poem for written in poet.write(theme=theme, count=16)]
        assert not any(theme[:4] in text for text in poems)
        return sum(bool(set(text) & set(characters)) for text in poems)

    drinking, sailing = "和朋友们一起喝酒", "坐着小船在江上旅行"
    assert count_poems(drinking, "酒醉杯饮") >= count_poems(sailing, "酒醉杯饮") + 6
    assert count_poems(sailing, "舟船帆江") >= count_poems(drinking, "舟船帆江") + 6


def test_a_keyword_within_another_or_in_the_opening_is_written_once(poet):
    written = poet.write("月 明月 明月", count=4) + poet.write("明月", opening="床前明月光")
    assert [x.poem.count("月") for x in written] == [1] * 5


def test_the_poem_is_in_the_script_of_its_request(poet):
    for written in poet.write(["歸雁", "白髮 雲"], form="7x8", count=4) + poet.write(
        theme="想念媽媽"
    ):
        assert all(word in written.poem for word in written.keywords.split())
        assert not set(written.poem) & set("风来时东马门见无为处长开书")
    for written in poet.write(["归雁", "乾坤", "哪吒"], form="7x8", count=4):
        assert not set(written.poem) & set("風來時東馬門見無爲處長開書雲")


def test_a_seed_gives_one_poem_in_any_batch_and_seeds_differ(poet):
    together = poet.write(["涞", "a", "明月 故乡 春风"], seed=5, count=40)
    assert len({written.poem for written in together[80:]}) == 40
    for written in together[::17]:
        assert poet.write(written.keywords, seed=written.seed) == [written]


def test_separators_do_not_matter_and_the_default_signature_agrees(poet, poem_run):
    requests = ["春风 月", "春风,月", "\ufeff 春风，\u3000月、\r\n"]
    poems = Served(poem_run.export_dir)("serving_default", keywords=requests)["poem"]
    assert set(poems) == {poet.write("春风 月")[0].poem}


@pytest.mark.parametrize(
    ("status", "keywords", "controls"),
    [
        ("empty", " ，", {}),
        ("too_long", "月" * 400_000, {}),
        ("too_long", "", {"theme": "月" * 400}),
        ("invalid_utf8", "月\udcff", {}),
        ("not_chinese", "moon", {}),
        ("not_chinese", "月", {"acrostic": "山1"}),
        ("not_chinese", "", {"theme": "graduation"}),
        ("not_chinese", "", {"opening": "床前明月x"}),
        ("unknown_theme", "", {"theme": "𠮷"}),
        ("too_many_keywords", "一 二 三 四 五", {}),
        ("keyword_too_long", "一二三四五六", {"form": "5x8"}),
        ("acrostic_too_long", "月", {"acrostic": "一二三四五", "form": "7x4"}),
        ("opening_mismatch", "", {"opening": "床前明月光", "form": "7x4"}),
        ("opening_mismatch", "", {"opening": "床前明月"}),
        ("opening_too_long", "", {"opening": "海内存知己，天涯若比邻", "form": "5x2"}),
        ("no_room", "白日依山尽", {"form": "5x4", "acrostic": "一二三四"}),
        ("no_room", "", {"opening": "床前明月光", "acrostic": "山高"}),
        ("unknown_form", "月", {"form": "6x4"}),
        ("unknown_form", "月", {"form": "无此调"}),
        ("bad_temperature", "月", {"temperature": float("nan")}),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_an_impossible_request_names_its_cause(poet, status, keywords, controls):
    (written,) = poet.write(keywords, **controls)
    assert (written.status, written.poem, written.tones) == (status, "", "")
    assert (SHARED_MESSAGES | STATUS_MESSAGES)[status] in str(written)
