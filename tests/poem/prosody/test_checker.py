import dataclasses
import itertools
import random
import re

import pytest

TOWER = "白日依山尽，黄河入海流。欲穷千里目，更上一层楼。"
CI = "昨夜雨疏风骤，浓睡不消残酒。试问卷帘人，却道海棠依旧。知否，知否？应是绿肥红瘦。"
LINE_PATTERNS = {
    "A": ".仄.平仄",
    "B": "平平.仄平|仄平平仄平",
    "C": ".平.仄仄|平平仄平仄",
    "D": ".仄仄平平",
}
ORDERS = ["ABCD", "DBCD", "CDAB", "BDAB"]


def list_violations(checked):
    return [dataclasses.astuple(violation) for violation in checked.violations]


@pytest.mark.parametrize(
    "text",
    [TOWER, re.sub("[，。]", "", TOWER), re.sub("[，。]", " \r\n", TOWER), f"\ufeff“{TOWER}”"],
)
def test_a_correct_poem_gets_its_form_rhyme_and_tones(poet, text):
    (checked,) = poet.check(text)
    assert (checked.form, checked.rhyme_group, checked.violations) == ("5x4", "尤", [])
    assert re.fullmatch("仄仄平平仄，平平仄仄平。仄平平仄仄，[仄中]仄仄平平。", checked.tones)


@pytest.mark.parametrize(
    ("text", "form", "expected"),
    [
        (TOWER.replace("河", "水"), "", [(2, 2, "水", "tone")]),
        (TOWER.replace("楼", "台"), "", [(4, 5, "台", "rhyme")]),
        (TOWER.replace("楼", "流"), "", [(4, 5, "流", "repeated_rhyme")]),
        (TOWER.replace("依山尽", "落青山"), "", [(1, 5, "山", "first_line_rhyme")]),
        (TOWER.replace("入海", "入大海"), "", [(2, 6, "流", "line_length")]),
        (TOWER[:18], "5x4", [(3, 5, "目", "line_count")]),
        ("海内存知己，天下若比邻", "", [(2, 2, "下", "opposed_tone")]),
        (CI, "", []),
        (CI.replace("瘦", "雪"), "如梦令", [(7, 6, "雪", "rhyme")]),
        (
            "白日依山尽，黄河入海洋。欲穷千里目，草木自生长。",
            "",
            [(4, 5, "长", "tone"), (4, 5, "长", "rhyme")],
        ),
    ],
)
def test_each_violation_has_its_position_and_rule(poet, text, form, expected):
    assert list_violations(poet.check(text, form)[0]) == expected


def test_tones_are_medieval_and_rhymes_are_pingshui_groups(poet):
    assert poet.check("白国竹月國，溪啼窗魂淶")[0].tones == "仄仄仄仄仄，平平平平平。"
    pairs = ["溪西", "斜花", "回来", "村园", "东冬", "青清", "寒山"]
    results = poet.check([TOWER.replace("流", a).replace("楼", b) for a, b in pairs])
    assert [not x.violations for x in results] == [True] * 4 + [False] * 3


def test_the_count_of_tone_violations_is_the_minimum_over_all_patterns(poet):
    def count_clashes(line, kind):
        patterns = LINE_PATTERNS[kind].split("|")
        return min(sum(p not in (".", t) for p, t in zip(x, line, strict=True)) for x in patterns)

    rng = random.Random(0)
    poems = [["".join(rng.choices("平仄", k=5)) for _ in range(4)] for _ in range(100)]
    for lines in poems:  # The endings follow one order, so that rhymes do not sway the choice.
        lines[:] = [line[:4] + end for line, end in zip(lines, "仄平仄平", strict=True)]
    texts = ["，".join(lines).translate(str.maketrans("平仄", "溪月")) for lines in poems]
    for lines, checked in zip(poems, poet.check(texts, "5x4"), strict=True):
        counts = (sum(itertools.starmap(count_clashes, zip(lines, x, strict=True))) for x in ORDERS)
        assert sum(x.rule == "tone" for x in checked.violations) == min(counts)


@pytest.mark.parametrize(
    ("text", "form", "status"),
    [
        ("，", "", "empty"),
        ("moon", "", "not_chinese"),
        (TOWER * 7, "", "too_long"),
        (TOWER, "6x4", "unknown_form"),
        ("你好", "", "unknown_form"),
    ],
)
def test_an_unreadable_poem_gets_a_status_and_does_not_affect_other_rows(poet, text, form, status):
    checked, other = poet.check([text, CI], form)
    assert (checked.status, checked.form, checked.tones) == (status, "", "")
    assert other == poet.check(CI, form)[0]
