"""The model that the default command trains on the embedded graph."""

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from tfkg import qa
from tfkg.errors import UserError
from tfkg.qa.serving import CHUNK_SIZE


@pytest.fixture(scope="module")
def model(qa_run):
    return qa.load(qa_run.export_dir)


def test_fine_tuning_learns_the_sample(qa_run):
    assert qa_run.metrics["test"]["exact"] > 85


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is the capital of Peru?", {"Lima"}),
        ("which currencies are used by the neighbours of switzerland", {"Euro", "Swiss Franc"}),
        ("Which neighbour of Germany has the largest population?", {"France"}),
        ("Which countries have a population of more than 1 billion?", {"China", "India"}),
        ("How many countries border Spain?", {"5"}),
        ("Does Chile border Brazil?", {"no"}),
        ("Does Chile border Peru?", {"yes"}),
    ],
)
def test_answer_set(model, question, expected):
    answer = model.ask(question)
    assert (answer.status, set(answer.answers), answer.count) == ("ok", expected, len(expected))


def test_layout_and_evidence(model):
    answer = model.ask("Lima is the capital of which country?")
    assert answer.layout == "_key_find(Lima) _key_filter(^capital) _val_desc"
    assert answer.evidence == "Peru|capital|Lima"


def test_confident_reading_that_finds_nothing_is_no_answer(model):
    answer = model.ask("Which countries have a population of more than 5 billion?")
    assert answer.status == "no_answer" and "_greater" in answer.layout


def test_missing_fact_is_not_answered_but_can_be_guessed(model):
    answer = model.ask("Which countries border Iceland?")
    assert answer.answers == [] and "borders)" in answer.layout
    guess = model.guess("Which countries border Iceland?")
    assert len(guess.answers) == 10 and "Iceland" not in guess.answers and max(guess.scores) <= 0.5
    assert model.guess("What is the capital of Peru?").answers[0] == "Lima"


def test_most_questions_outside_the_schema_are_unsure_and_list_relations(model):
    questions = [
        "When was Chile founded?",
        "Who is the president of Peru?",
        "What is the national anthem of Kenya?",
        "Which rivers flow through Germany?",
        "What is the GDP of Japan?",
        "Who won the last election in Spain?",
        "What is the highest mountain in Nepal?",
        "What colour is the flag of Italy?",
        "Which airlines fly to Cuba?",
        "What religion is practised in India?",
    ]
    refusals = [answer for answer in model.ask(questions) if answer.status == "unsure"]
    assert len(refusals) >= 7
    assert all(answer.layout and not answer.answers for answer in refusals)
    assert len(model.suggest(questions[0])) == 3


def test_unknown_name_gets_suggestions(model):
    assert model.ask("What is the capital of Swizerland?").status == "unknown_entity"
    assert model.suggest("What is the capital of Swizerland?")[0] == "Switzerland"


def test_request_larger_than_a_chunk_keeps_its_order(model):
    questions = ["What is the capital of Peru?", "", "What is the capital of Chile?"] * CHUNK_SIZE
    assert [each.answers for each in model.ask(questions)] == [
        ["Lima"],
        [],
        ["Santiago"],
    ] * CHUNK_SIZE


def test_tensorboard_has_every_summary(qa_run):
    events = EventAccumulator(str(qa_run.exp_dir / "logs")).Reload()
    expected = {
        "train/loss",
        "samples",
        "schema",
        "worst_mistakes",
        "accuracy_by_module",
        "attention/1",
    }
    expected |= {"dev_curves/accuracy_by_coverage", "dev_curves/accuracy_by_confidence"}
    assert expected <= set(events.Tags()["tensors"])
    assert (qa_run.exp_dir / "logs" / "projector_config.pbtxt").exists()


def test_export_of_a_directory_without_a_graph_is_refused(qa_run, tmp_path):
    with pytest.raises(UserError, match="holds no graph"):
        qa.export(exp_dir=qa_run.exp_dir, data_dir=tmp_path, export_dir=tmp_path / "export")


def test_changed_graph_and_its_new_relations_need_no_training(qa_run, tmp_path):
    hub_facts = [f"Visitor {index}|lives_in|Atlantis" for index in range(6000)]
    facts = [
        "Atlantis|capital|Poseidonia",
        "Atlantis|anthem|Deep Blue",
        "Mu|anthem|Lost",
        *hub_facts,
    ]
    facts += [f"Resident {index}|lives_in|Mu" for index in range(11_000)]
    (tmp_path / "kb.txt").write_text("\n".join(facts))
    path = qa.export(
        exp_dir=qa_run.exp_dir, data_dir=tmp_path, export_dir=tmp_path / "export", max_facts=10_000
    )
    questions = [
        "What is the capital of Atlantis?",
        "What is the anthem of Atlantis?",
        "Who lives in Atlantis?",
        "Who lives in Mu?",
    ]
    capital, anthem, retried, refused = qa.load(path).ask(questions)
    assert (capital.answers, anthem.answers) == (["Poseidonia"], ["Deep Blue"])
    # This row passes its share of `max_facts`, and is run again alone.
    assert (retried.status, retried.count, len(retried.answers)) == ("ok", 6000, 1000)
    assert refused.status == "too_many_facts"
