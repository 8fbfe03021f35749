"""Training, snapshot selection and summaries."""

import json

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.training import toy
from tests.training.toy import WORKFLOW, ToyTask, compute_exported_output, list_snapshot_steps
from tfkg.errors import UserError
from tfkg.training.run_directory import RunDirectory
from tfkg.training.served import Served
from tfkg.training.snapshots import MAX_RECENT_SNAPSHOTS


def get_best_step(flags):
    return RunDirectory(flags["exp_dir"], "toy").snapshots.load_named().step


def test_training_stops_early_and_exports_the_best_snapshot(flags):
    trained = WORKFLOW.train(**flags, best_step=8, patience=2)
    assert list_snapshot_steps(flags) == [4, 8, 12, 16]
    best, last = (WORKFLOW.export(**flags, snapshot_name=name) for name in ("00000008", "16"))
    assert [path.name for path in (trained.export_path, best, last)] == ["1", "2", "3"]
    outputs = list(map(compute_exported_output, (trained.export_path, best, last)))
    assert outputs[0] == outputs[1] != outputs[2] == compute_exported_output(flags["export_dir"])
    metrics = json.loads((flags["exp_dir"] / "metrics.json").read_text())
    assert metrics["dev"]["output"] == pytest.approx(outputs[1])


def test_old_snapshots_are_deleted_except_the_best(flags):
    WORKFLOW.train(**flags, best_step=3, patience=0, snapshot_interval=1)
    assert list_snapshot_steps(flags) == [3, *range(41 - MAX_RECENT_SNAPSHOTS, 41)]


def test_a_nan_dev_score_is_never_the_best(flags, monkeypatch):
    scores = iter([np.nan, 2, np.nan, 1])
    monkeypatch.setattr(ToyTask, "validate", lambda _: {"score": next(scores)})
    WORKFLOW.train(**flags, max_iter=4)
    assert get_best_step(flags) == 2


def test_without_dev_data_the_newest_snapshot_is_the_best(flags, monkeypatch):
    monkeypatch.setattr(ToyTask, "validate", lambda _: {})
    WORKFLOW.train(**flags)
    assert get_best_step(flags) == 40


def test_zero_steps_export_the_initial_weights_and_can_be_extended(
    flags, reference_flags, monkeypatch
):
    monkeypatch.setattr(ToyTask, "default_steps", lambda _: 0)
    trained = WORKFLOW.train(**flags)
    assert list_snapshot_steps(flags) == [0]
    assert compute_exported_output(trained.export_path) == 0  # The initial biases are zero.
    assert WORKFLOW.test(**flags) == trained.metrics
    WORKFLOW.train(**flags, max_iter=40)
    np.testing.assert_array_equal(*map(toy.load_final_weights, (flags, reference_flags)))


def test_validated_initial_weights_win_if_training_only_lowers_the_score(flags, monkeypatch):
    monkeypatch.setattr(ToyTask, "validates_initial_weights", True)
    trained = WORKFLOW.train(**flags, best_step=0)
    assert list_snapshot_steps(flags) == [0, 4, 8, 12, 16]
    assert compute_exported_output(trained.export_path) == 0


def test_without_xla_the_loss_is_traced_once_for_every_shape(flags, monkeypatch):
    traces, draw_batch, compute_loss = [], ToyTask.batch, ToyTask.loss

    def draw_growing_batch(task, step, rng):
        return draw_batch(task, step, rng) | {"padding": np.zeros([64, step])}

    monkeypatch.setattr(ToyTask, "use_xla", False)
    monkeypatch.setattr(ToyTask, "batch", draw_growing_batch)
    monkeypatch.setattr(ToyTask, "loss", lambda *args: traces.append(1) or compute_loss(*args))
    WORKFLOW.train(**flags, max_iter=4)
    assert len(traces) == 1


def test_a_snapshot_stores_weights_that_validation_sets(flags, monkeypatch):
    def calibrate_bias(task):
        task.model.weights[-1].assign([7.0])
        return {"score": 0}

    monkeypatch.setattr(ToyTask, "validate", calibrate_bias)
    WORKFLOW.train(**flags, max_iter=1)
    assert toy.load_final_weights(flags)[-1] == 7


def test_each_epoch_has_every_example_once():
    task = ToyTask(toy.ToyConfig(batch_size=4), toy.ToyData(np.zeros(0), []))
    epochs = np.concatenate([task.select_rows(step, 10) for step in range(5)]).reshape(2, 10)
    assert (np.sort(epochs) == np.arange(10)).all() and (epochs[0] != epochs[1]).any()


def test_tensorboard_gets_scalars_and_summaries(reference_flags):
    tags = EventAccumulator(str(reference_flags["exp_dir"] / "logs")).Reload().Tags()["tensors"]
    assert {"train/loss", "dev/step", "table", "image"} <= set(tags)


def test_an_export_states_its_format_and_signatures(reference_flags):
    served = Served(reference_flags["export_dir"])
    assert (served.format_version, served.signature_names) == (2, {"serving_default"})
    with pytest.raises(UserError, match="no signature 'guess'; it has serving_default"):
        served("guess", word=["a"])


def test_an_unknown_setting_is_a_user_error(flags):
    with pytest.raises(UserError, match="unknown setting 'widht'; did you mean 'width'"):
        WORKFLOW.train(**flags, widht=3)


def test_stored_data_is_used_only_if_the_user_names_none(flags, tmp_path):
    (tmp_path / "rows.txt").write_text("rows")
    WORKFLOW.train(**flags, data_dir=tmp_path, max_iter=1)
    (tmp_path / "rows.txt").unlink()
    assert WORKFLOW.export(**flags).name == "2"
    with pytest.raises(UserError, match="rows.txt: No such file"):
        WORKFLOW.export(**flags, data_dir=tmp_path)
