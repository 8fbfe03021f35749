"""Writes a SavedModel version that TF Serving can load."""

import json
import os
import shutil
from pathlib import Path

import filelock
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from tfkg.errors import UserError
from tfkg.training import storage
from tfkg.training.export_directory import (
    DESCRIPTION_FILE,
    EXTRA_DIRECTORY,
    ExportDescription,
    check_export_directory,
    list_versions,
)
from tfkg.training.run_directory import FORMAT_VERSION
from tfkg.training.task import Serving


def write_export(serving: Serving, export_dir: Path, model_name: str) -> Path:
    """Writes the next numbered version, which appears atomically, and returns its directory."""
    check_export_directory(export_dir, model_name)
    partial_directory = export_dir / storage.PARTIAL_SUFFIX  # Servers read only numbered names.
    try:
        export_dir.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(export_dir / storage.LOCK_FILE):
            shutil.rmtree(partial_directory, ignore_errors=True)
            try:
                with storage.convert_tensorflow_write_errors(export_dir):
                    _write_saved_model(serving, partial_directory)
                    _write_extra_assets(serving, partial_directory / EXTRA_DIRECTORY, model_name)
                _sync_files(partial_directory)
                version = max(list_versions(export_dir), default=0) + 1
                return partial_directory.rename(export_dir / str(version))
            finally:
                shutil.rmtree(partial_directory, ignore_errors=True)
    except OSError as error:
        raise UserError(f"cannot write in {export_dir}: {error.strerror}") from error


def _sync_files(directory: Path) -> None:
    """Without `fsync`, a power failure could keep the rename and lose the content."""
    for path in filter(Path.is_file, directory.rglob("*")):
        with path.open("ab") as file:
            os.fsync(file.fileno())


def _write_saved_model(serving: Serving, output_directory: Path) -> None:
    functions = {name: f.get_concrete_function() for name, f in serving.signatures.items()}
    root = tf.Module()
    root.weights = list({id(v): v for f in functions.values() for v in f.variables}.values())
    root.tables = list(serving.tables)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(output_directory), functions, options)


def _write_extra_assets(serving: Serving, output_directory: Path, model_name: str) -> None:
    output_directory.mkdir()
    description = json.dumps(ExportDescription(FORMAT_VERSION, model_name)._asdict())
    for name, text in {DESCRIPTION_FILE: description, **serving.files}.items():
        (output_directory / name).write_text(text, "utf-8")
    with tf.io.TFRecordWriter(str(output_directory / "tf_serving_warmup_requests")) as writer:
        for name, signature in serving.signatures.items():
            entry = prediction_log_pb2.PredictionLog()
            request = entry.predict_log.request
            request.model_spec.name, request.model_spec.signature_name = model_name, name
            for spec in signature.input_signature:
                rows = list(serving.warmup[name][spec.name])
                request.inputs[spec.name].CopyFrom(tf.make_tensor_proto(rows, spec.dtype))
            writer.write(entry.SerializeToString())
