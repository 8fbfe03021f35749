import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfkg.errors import UserError
from tfkg.poem.data import sources
from tfkg.poem.data.cleaning import Poem, clean_text, split_into_parts, split_lines
from tfkg.poem.data.corpus import list_poem_files, read_corpus

TOWER = "白日依山盡，黃河入海流。欲窮千里目，更上一層樓。"
NIGHT = "床前明月光，疑是地上霜。举头望明月，低头思故乡。"
OCTAVE = (
    "国破山河在，城春草木深。感时花溅泪，恨别鸟惊心。"
    "烽火连三月，家书抵万金。白头搔更短，浑欲不胜簪。"
)
SAMPLE = (sources.SAMPLE_DIRECTORY / "poems.txt").read_text("utf-8").split()


@pytest.fixture
def read_file(tmp_path):
    def write_and_read(text):
        (tmp_path / "a.txt").write_text(text, "utf-8")
        return read_corpus([tmp_path / "a.txt"])

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        TOWER,
        "".join(split_lines(TOWER)),
        "白日依山盡, 黃河入海流. 欲窮千里目? 更上一層樓!",
        "白日依山盡\u3000黃河入海流\t欲窮千里目 更上一層樓",
        "白日依山盡（一作「近」（見《某集》）。），黃[河]入海流〖1〗。欲窮千里目，更上一層樓。",
        f'"{TOWER}"',
        f"1. {TOWER}",
        f"《登鸛雀樓》{TOWER}",
        f"登鸛雀樓\t王之渙\t{TOWER}",
        f"登鸛雀樓 王之渙 {TOWER}",
        f"登上鸛雀樓 王之渙 {TOWER}",
        f"登鸛雀樓：{TOWER}",
        TOWER.replace("。", "。\n"),
        TOWER.replace("。", "。\n\n"),
        "\n".join(split_lines(TOWER)),
        "登上鸛雀樓\n王之渙\n" + TOWER.replace("。", "。\n"),
    ],
)
def test_a_poem_reads_the_same_however_it_is_typed(read_file, text):
    corpus = read_file(text)
    assert ([entry.text for entry in corpus.poems], corpus.excluded) == ([TOWER], {})


def test_poems_on_several_rows_are_delimited_by_titles_and_blank_rows(read_file):
    night, octave, tower = (x.replace("。", "。\n") for x in (NIGHT, OCTAVE, TOWER))
    poems = read_file(f"静夜思\n{night}春望\n{octave}\n{tower}").poems
    assert poems == [Poem(NIGHT, "静夜思"), Poem(OCTAVE, "春望"), Poem(TOWER)]


def test_an_octave_on_two_rows_is_one_poem_and_two_quatrains_are_two(read_file):
    poems = read_file("\n".join([NIGHT, OCTAVE[:24], OCTAVE[24:], TOWER])).poems
    assert [entry.text for entry in poems] == [NIGHT, OCTAVE, TOWER]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TOWER.replace("河", "□"), "with missing characters"),
        (TOWER.replace("河", "{氵可}"), "with missing characters"),
        (TOWER.replace("河", "h"), "with stray symbols"),
        (TOWER[:12], "of other forms"),
        (TOWER + TOWER[:12], "of other forms"),
        ("白日依山，盡黃河入海流。欲窮千里目，更上一層樓。", "of other forms"),
    ],
)
def test_an_excluded_poem_is_counted_with_its_cause(read_file, text, cause):
    assert read_file(text).excluded == {cause: 1}


@settings(derandomize=True, deadline=None)
@given(st.text("山水，。（）[]□a \t：《》1", max_size=80))
def test_accepted_text_has_a_regulated_form(body):
    text, cause = clean_text(body)
    assert cause or (set(text) <= set("山水，。") and Poem(text).form)


def test_a_long_poem_is_cut_after_full_stops():
    parts = split_into_parts(OCTAVE * 7)
    assert "".join(parts) == OCTAVE * 7
    assert [sum(map(len, split_lines(part))) for part in parts] == [120, 120, 40]


def test_the_published_files_are_read_and_accounted_for(tmp_path):
    def make_entry(body):
        return {"author": "某", "title": "登樓", "paragraphs": [body[:12], body[12:]], "id": "x"}

    ci = "江南好，风景旧曾谙。日出江花红胜火，春来江水绿如蓝。能不忆江南。"
    files = {
        "poet.tang.0.json": [*map(make_entry, [TOWER, TOWER, TOWER.replace("河", "□")])],
        "poet.song.0.json": [*map(make_entry, [TOWER[:12], OCTAVE[:36], ""])],
        "ci.song.0.json": [{"paragraphs": [ci], "rhythmic": "忆江南"}],
        "authors.tang.json": [{"name": "某", "desc": "詩人"}],
        "表面结构字.json": {"字": []},
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content), "utf-8")
    (tmp_path / "README.md").write_text(TOWER, "utf-8")
    corpus = read_corpus(list_poem_files(tmp_path))
    assert corpus.poems == [(ci, "", "忆江南"), (OCTAVE[:36], "登樓", ""), (TOWER, "登樓", "")]
    assert corpus.excluded == {"of other forms": 2, "repeated": 1, "with missing characters": 1}


def test_a_text_file_as_people_save_it_gives_the_clean_result(tmp_path):
    saved = "\ufeff我的诗\r\n\r\n" + "".join(f"  {line} \r\n\r\n" for line in SAMPLE)
    (tmp_path / "POEMS.TXT.gz").write_bytes(gzip.compress(saved.encode()))
    train, dev = sources.read_splits(str(tmp_path))
    assert (train, dev) == sources.read_splits("")
    assert sorted(entry.text for entry in train + dev) == sorted(SAMPLE)


@pytest.mark.parametrize("dev_file", ["dev/a.txt", "dev.txt"])
def test_no_dev_poem_stays_in_train_in_either_script(tmp_path, dev_file):
    files = {dev_file: TOWER, dev_file.replace("dev", "train"): "\n".join(SAMPLE)}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    train, dev = sources.read_splits(str(tmp_path))
    assert (len(train), dev) == (len(SAMPLE) - 1, [Poem(TOWER)])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'[\n{"paragraphs": [}', r"a\.json:2: not valid JSON"),
        ("a.txt", TOWER.encode("gbk"), r"a\.txt:1: not UTF-8"),
        ("a.txt", (TOWER + OCTAVE).replace("。", "。\n").encode(), r"a\.txt:1: cannot tell where"),
        ("a.txt", TOWER[:12].encode(), "1 of other forms.*4 or 8 lines"),
        ("a.docx", b"", r"no \.json or \.txt"),
    ],
)
def test_unusable_data_names_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        sources.read_splits(str(tmp_path))
