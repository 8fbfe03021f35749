"""The export of the embedded sample, as a user calls it."""

import random
import re

import pytest

from tfkg import hsmm
from tfkg.errors import UserError
from tfkg.hsmm.client import list_entity_records
from tfkg.text.fact_lines import format_fact
from tfkg.text.graphs import Graph
from trainers.hsmm import Options, make_predictor

RECORD = "name[The Owl], eatType[inn], food[Welsh], near[Dock 9], familyFriendly[no]"
UNSEEN_VALUES = {
    "eatType": ["tavern", "ice bar"],
    "food": ["Uzbek", "Ölandic"],
    "area": ["west end"],
    "near": ["St. Mary's", "$1 {shop} \\1"],
    "priceRange": ["€7-9", "steep"],
    "customer rating": ["9 out of 10", "abysmal"],
    "familyFriendly": ["yes", "no"],
}


@pytest.fixture(scope="module")
def writer(hsmm_run):
    return hsmm.load(hsmm_run.export_dir)


def make_random_records(count):
    rng = random.Random(0)
    for _ in range(count):
        names = rng.sample([*UNSEEN_VALUES], rng.randint(1, 7))
        fields = {name: rng.choice(UNSEEN_VALUES[name]) for name in names}
        pairs = [*fields.items(), ("name", "mcZ & co")]
        rng.shuffle(pairs)
        yield fields, ", ".join(f"{name}[{value}]" for name, value in pairs)


def assert_states_fields(text, fields):
    flag = fields.get("familyFriendly")
    assert all(text.count(v) == 1 for name, v in fields.items() if name != "familyFriendly"), text
    assert ("not " in text) == (flag == "no") and (flag or "friendly" not in text), text
    assert "mcZ & co" in text, text
    assert not re.search(r"\ba [aeioÖ]|\ban [^aeiouUÖ]| [,.]|  ", text), text


def test_unseen_values_are_stated_once_and_the_template_gives_the_same_text(writer):
    field_sets, records = zip(*make_random_records(70), strict=True)
    results = writer.generate(records)
    for result, fields in zip(results, field_sets, strict=True):
        assert_states_fields(result.text, fields)
        assert re.sub(r"\]_\d+|[\[ ]", "", result.segments) == result.text.replace(" ", "")
        states = sorted(int(n) for n in re.findall(r"\]_(\d+)", result.segments) if n != "0")
        assert states == list(range(1, len(fields) + 2))
    assert writer.generate(records, [result.template for result in results]) == results


def test_a_gap_cut_anywhere_in_a_template_is_filled_with_the_missing_facts(writer):
    rng = random.Random(1)
    field_sets, records = zip(*make_random_records(40), strict=True)
    templates = []
    for result in writer.generate(records):
        parts = re.findall(r" ?(?:\{.*?\}|[\w-]+|.)", result.template)
        start, end = sorted(rng.sample(range(len(parts) + 1), 2))
        templates.append("".join([*parts[:start], " ... ", *parts[end:]]))
    for result, fields in zip(writer.generate(records, templates), field_sets, strict=True):
        assert_states_fields(result.text, fields)


def test_random_templates_get_an_error_or_state_every_fact(writer):
    rng = random.Random(2)
    pieces = (
        "{name} {food} {near} {x} { } {} ... ... is . a {food=} {food#2} {name.subject}".split()
    )
    templates = [" ".join(rng.choices(pieces, k=rng.randint(1, 5))) for _ in range(150)]
    results = writer.generate(["name[Q], food[Welsh]"] * len(templates), templates)
    assert len({result.status for result in results}) >= 4
    for result in results:
        assert ("Q" in result.text and "Welsh" in result.text) == (result.status == "ok")
        assert not re.search(r"[{}]", result.text)


def test_words_outside_the_vocabulary_are_kept_around_a_gap(writer):
    (result,) = writer.generate(RECORD, "{name} is ... near {near} , so do come!")
    assert re.fullmatch(r"The Owl is .* near Dock 9, so do come!", result.text)
    assert all(words in result.text for words in (" inn", "Welsh", "not "))


@pytest.mark.parametrize(
    ("template", "status", "detail"),
    [
        ("{ Name } , a {eat_type} by Dock 9 , is {food} and not child-friendly .", "ok", ""),
        ("{name}, an inn by {near}, is {food} and {familyFriendly=not child-friendly}.", "ok", ""),
        ("{name} is a {eatType}.", "template_incomplete", "{food}"),
        ("{name} is in {area} ...", "template_mismatch", "{area}"),
        ("{familyFriendly=family-friendly} ...", "template_mismatch", "{familyFriendly="),
        ("{familyFriendly:yes=not} ...", "template_mismatch", "{familyFriendly:yes"),
        ("{name is ...", "malformed_template", "{"),
        (" ", "empty", ""),
        ("... " + "a " * 2001, "too_long", ""),
    ],
    ids=lambda item: item[:24],
)
def test_template_statuses(writer, template, status, detail):
    (result,) = writer.generate(RECORD, template)
    assert result.status == status and result.error_detail.startswith(detail)
    expected = "The Owl, an inn by Dock 9, is Welsh and not child-friendly."
    assert result.text == (expected if status == "ok" else "")


def test_a_flags_slot_is_worded_for_the_records_value(writer):
    records = [f"name[Q], familyFriendly[{value}]" for value in ("true", "FALSE")]
    positive, negative = writer.generate(records, "{name} is {familyFriendly}.")
    assert re.fullmatch(r"Q is \w+-friendly\.", positive.text)
    assert re.fullmatch(r"Q is not \w+-friendly\.", negative.text)
    assert writer.generate(records[0], "{name} is not family-friendly.")[0].status != "ok"
    assert writer.generate(records[1], positive.template)[0].status == "template_mismatch"


@pytest.mark.parametrize(
    ("record", "status", "message"),
    [
        ("name[A], fodo[Thai]", "unknown_field", "no field 'fodo'; did you mean 'food'?"),
        ("name[A], familyFriendly[perhaps]", "unknown_value", "'familyFriendly[perhaps]'"),
        ("name[A], food[Thai], food[Greek]", "repeated_field", "'food'"),
        ("greet(name[A])", "unknown_act", "'greet'"),
        ("a|b|c\nd|e", "malformed", "'d|e'"),
    ],
)
def test_a_refusal_names_the_faulty_part(writer, record, status, message):
    (result,) = writer.generate(record)
    assert (result.status, result.text) == (status, "") and message in str(result)


def test_an_empty_field_is_omitted(writer):
    with_empty, without = writer.generate(["name[A], near[], food[Thai]", "name[A], food[Thai]"])
    assert with_empty.text == without.text != ""


@pytest.mark.parametrize(
    ("record", "pattern"),
    [
        ("Oz|capital|Em_City", r"The capital of Oz is Em City\.|Em City is the capital of Oz\."),
        ("Oz|borders|Ix\nOz|borders|Ev\nOz|borders|Mo", r"Oz .* Ix, Ev and Mo\."),
        ("Oz|birthPlace|Ix", r"The birth place of Oz is Ix\."),
        ("Oz|mapped_by|Ix", r"Oz (was|is) mapped by Ix\."),
        ("name[Q], food[Thai], wifiSpeed[fast]", r"Q \w+ Thai \w+\. Its wifi speed is fast\."),
    ],
)
def test_learned_wordings(writer, record, pattern):
    (result,) = writer.generate(record)
    assert re.fullmatch(pattern, result.text)
    assert result.unseen_relations == re.findall("birthPlace|mapped_by|wifiSpeed", record)


def test_evidence_with_separators_in_its_values_is_a_valid_record(writer):
    facts = [("AC|DC", "capital", "a\\n ; b"), ("AC|DC", "motto", "x|y|z")]
    lines = [format_fact(*fact) for fact in facts]
    first, second, both = writer.generate([*lines, "\n".join(lines)])
    assert "AC|DC" in first.text and "a\\n ; b" in first.text and "x|y|z" in second.text
    assert all(value in both.text for value in ("AC|DC", "a\\n ; b", "x|y|z"))


def test_random_graphs_are_stated_whole(writer):
    rng = random.Random(3)
    for size in (2, 3, 5, 7, 20, 64):
        relations = rng.choices(["borders", "capital", "language", "rival"], k=size)
        lines = [f"E{rng.randint(0, n)}x|{r}|E{n + 1}x" for n, r in enumerate(relations)]
        (result,) = writer.generate("\n".join(lines))
        assert all(f"E{n}x" in result.text for n in range(size + 1)), result
        assert writer.generate(result.record, result.template)[0].text == result.text


def test_the_order_of_fields_does_not_matter(writer):
    forward, backward = writer.generate([RECORD, ", ".join(RECORD.split(", ")[::-1])])
    assert forward.text == backward.text


def test_sampling_is_varied_faithful_and_repeatable(writer):
    results = writer.sample(RECORD, count=12, seed=5)
    assert len({result.text for result in results}) >= 3
    for result in results:
        assert all(words in result.text for words in ("The Owl", "inn", "Welsh", "Dock 9", "not "))
    assert writer.sample(RECORD, seed=7) == results[2:3]
    assert writer.sample(RECORD, temperature=0) == writer.generate(RECORD)
    assert writer.sample(RECORD, temperature=float("nan"))[0].status == "invalid_temperature"


def test_segment_finds_slots_and_prefers_fluent_text(writer):
    record = "name[Q], priceRange[high], customer rating[high]"
    text = "Q has a high customer rating and has a high price range."
    fluent, scrambled = writer.segment([record] * 2, [text, " ".join(sorted(text.split()))])
    slots = "{name} has a {customer rating} customer rating and has a {priceRange} price range."
    assert fluent.template == slots
    assert scrambled.log_prob < fluent.log_prob < 0


def test_command_line_options(hsmm_run, tmp_path):
    (tmp_path / "kb.txt").write_text("Cœur_of_Oz|capital|Emerald City\nEv|capital|Evna\n")
    options = Options(describe="coeur of oz", KB_file=str(tmp_path / "kb.txt"), count=2)
    (records,) = options.read_inputs([])
    texts = [str(result) for result in make_predictor(hsmm_run.export_dir, options)(records)]
    assert len(texts) == 2
    assert all(
        "Cœur of Oz" in text and "Emerald City" in text and "Ev" not in text for text in texts
    )
    with pytest.raises(UserError, match="only one of"):
        Options(template="...", seed=0)


def test_an_entity_with_many_facts_loses_none():
    graph = Graph.from_facts(("Hub", "link", f"Node {n}") for n in range(100))
    records = list_entity_records("Hub", graph)
    assert len({line for record in records for line in record.split("\n")}) == 100
    with pytest.raises(UserError, match="did you mean 'Node 17'"):
        list_entity_records("Nodde 17", graph)


def test_the_listed_templates_can_be_passed_back(hsmm_run, writer):
    lines = (hsmm_run.exp_dir / "templates.txt").read_text("utf-8").splitlines()[2:]
    templates, records = ([line[8:] for line in lines[start::2]] for start in (0, 1))
    assert len(templates) > 20
    assert [result.template for result in writer.generate(records, templates)] == templates


def test_the_run_reports_its_metrics(hsmm_run):
    assert hsmm_run.metrics["dev"]["coverage"] == 100
    assert hsmm_run.metrics["dev"]["bleu"] > 50
