"""What is learned from fifty pairs with dialogue acts, lists, flags and dates."""

import json
import random
import re

import numpy as np
import pytest

from tfkg import hsmm
from tfkg.hsmm.data.lexicon import Mode
from tfkg.hsmm.evaluation import call_signature
from tfkg.training import variables

ANIMALS = {"true": "welcomes dogs", "false": "bans pets"}
SETTINGS = {"max_iter": 150, "hidden_dim": 32, "batch_size": 24, "learning_rate": 0.01}


def make_hotel_rows(count, seed):
    rng = random.Random(seed)
    for number in range(count):
        name, flag = f"Hotel {chr(65 + number % 26)}x{seed}", rng.choice([*ANIMALS])
        *others, last = sports = rng.sample(["golf", "tennis", "polo", "rowing"], rng.randint(1, 3))
        listed = " and ".join(filter(None, [", ".join(others), last]))
        year, day = rng.randint(1900, 2000), rng.randint(10, 28)
        field, words = rng.choice(
            [
                (f"sports[{', '.join(sports)}]", f"offers {listed}"),
                (f"opened[{year}-03-{day}]", f"opened on {day} March {year}"),
            ]
        )
        if number % 5 == 0:
            yield {
                "record": f"ask(title[{name}], sports[])",
                "text": f"Which games does {name} offer?",
            }
        else:
            record = f"inform(title[{name}], {field}, animals[{flag}])"
            yield {"record": record, "text": f"{name} {words}. It {ANIMALS[flag]}."}


def write_rows(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hotels")
    write_rows(directory / "train.jsonl", make_hotel_rows(50, seed=0))
    write_rows(directory / "test.jsonl", make_hotel_rows(10, seed=1))
    return directory


@pytest.fixture(scope="module")
def task(data_directory):
    """Trained in memory, as `test_generation` already covers the export."""
    from tfkg.hsmm.task import HsmmTask
    from tfkg.training.update import make_update_function

    config = hsmm.HsmmConfig(data_dir=str(data_directory), **SETTINGS)
    task = HsmmTask.create(config, HsmmTask.prepare(config))
    optimizer = task.optimizer(task.make_schedule())
    optimizer.build(task.model.trainable_variables)
    update_weights = make_update_function(task, optimizer)
    for step in range(config.max_iter):
        update_weights(task.batch(step, np.random.default_rng(step)), False)
    return task


@pytest.fixture(scope="module")
def generate_text(task):
    signature = task.serving().signatures["serving_default"]
    return lambda record: call_signature(signature, [record])["text"][0]


def test_lists_and_modes_are_learned(task):
    lexicon = task.prepared.lexicon
    assert lexicon.list_fields == ["sports"]
    assert lexicon.symbol_modes["title["] == lexicon.symbol_modes["sports[golf]"] == Mode.COPIED
    assert lexicon.symbol_modes["animals[no]"] == Mode.VALUE_CUED


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (
            "inform(title[iStay], sports[chess, darts, judo], animals[no])",
            "iStay offers chess, darts and judo. It bans pets.",
        ),
        (
            "inform(animals[True], opened[2031-12-01], title[The Ark])",
            "The Ark opened on 1 December 2031. It welcomes dogs.",
        ),
        ("ask(title[The Ark], sports[])", "Which games does The Ark offer?"),
        ("Kismet|directed_by|William_Dieterle", "Kismet was directed by William Dieterle."),
    ],
)
def test_unseen_values_are_worded_as_in_training(generate_text, record, expected):
    assert generate_text(record) == expected


def test_test_reads_the_edited_file(task, data_directory, tmp_path):
    assert task.test(tmp_path)["test"]["records"] == 10
    rows = [row | {"text": "Unrelated words."} for row in make_hotel_rows(3, seed=2)]
    write_rows(data_directory / "test.jsonl", rows)
    metrics = task.test(tmp_path)["test"]
    assert metrics["records"] == 3 and metrics["bleu"] < 5


def test_the_text_comes_from_the_networks_weights(task):
    weights = variables.find_model_variables(task.model)
    trained_values, rng = variables.read_values(weights), np.random.default_rng(0)
    trained_bleu = task.validate()["bleu"]
    shuffled = {k: rng.permutation(v.ravel()).reshape(v.shape) for k, v in trained_values.items()}
    variables.assign_values(weights, shuffled)
    try:
        assert task.validate()["bleu"] < 40 < 90 < trained_bleu
    finally:
        variables.assign_values(weights, trained_values)


def test_an_act_is_not_printed(generate_text):
    assert not re.search("inform|ask", generate_text("inform(title[Q], animals[yes])"))
