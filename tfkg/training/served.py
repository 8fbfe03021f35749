"""Runs an export as TF Serving does: in graph mode, with none of the model's Python."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfkg.errors import UserError, convert_os_errors
from tfkg.training import runtime
from tfkg.training.export_directory import EXTRA_DIRECTORY, list_versions, read_export_description
from tfkg.training.graph_rewrites import simplify_signatures
from tfkg.training.run_directory import FORMAT_VERSION

type Inputs = dict[str, Sequence[Any]]


class Served:
    """The newest version in `export_dir`, or that directory itself if it is a version.

    Instances are thread-safe.

    Attributes:
        path: The version's directory.
        format_version: The format in which it was written.
        signature_names: The signatures that it has.
    """

    @convert_os_errors()
    def __init__(self, export_dir: str | Path, model_name: str | None = None) -> None:
        self.path = Path(export_dir)
        if not (self.path / "saved_model.pb").exists():
            if not (versions := list_versions(self.path)):
                raise UserError(f"{export_dir} holds no export; train first, or pass --export_dir")
            self.path = versions[max(versions)]
        if not (description := read_export_description(self.path)):
            raise UserError(f"{self.path} is not a tfkg export")
        if description.format_version > FORMAT_VERSION:
            raise UserError(f"{self.path} has a newer format; upgrade tfkg to open it")
        if model_name not in (None, description.model):
            raise UserError(f"{self.path} is a {description.model} export, not {model_name}")
        self.format_version = description.format_version

        runtime.import_tensorflow()
        import tensorflow as tf
        import tensorflow_text  # noqa: F401  Registers the text ops.
        from tensorflow.python.saved_model.loader_impl import SavedModelLoader

        config = tf.compat.v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.do_function_inlining = True
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            loader = SavedModelLoader(str(self.path))
            meta_graph = loader.get_meta_graph_def_from_tags(["serve"])
            simplify_signatures(meta_graph)
            loader.load(self._session, ["serve"])
        except (OSError, RuntimeError, ValueError, tf.errors.OpError) as error:
            raise UserError(f"{self.path} is damaged; export again") from error
        self._signatures = meta_graph.signature_def
        self._callables: dict[str, Callable] = {}
        self.signature_names = frozenset(self._signatures) - {"__saved_model_init_op"}

    def __call__(self, signature: str, **inputs: Sequence[Any]) -> dict[str, np.ndarray]:
        """The signature's outputs. Strings go in as `str` or `bytes`, and come out as `str`."""
        if signature not in self.signature_names:
            raise UserError(
                f"{self.path} has no signature '{signature}'; "
                f"it has {', '.join(sorted(self.signature_names))}"
            )
        if signature not in self._callables:
            self._callables[signature] = self._make_callable(self._signatures[signature])
        return self._callables[signature](inputs)

    def _make_callable(self, spec: Any) -> Callable[[Inputs], dict[str, np.ndarray]]:
        """`Session.run` would spend about 0.5 ms on resolving the same names for each call."""
        import tensorflow as tf
        from tensorflow.core.protobuf.config_pb2 import CallableOptions

        feeds, fetches = dict(spec.inputs), dict(spec.outputs)
        dtypes = {name: tf.as_dtype(x.dtype).as_numpy_dtype for name, x in feeds.items()}
        run_graph = self._session._make_callable_from_options(
            CallableOptions(
                feed=[x.name for x in feeds.values()], fetch=[x.name for x in fetches.values()]
            )
        )

        def call_signature(inputs: Inputs) -> dict[str, np.ndarray]:
            arrays = (np.array([*map(_encode_row, inputs[k])], x) for k, x in dtypes.items())
            return dict(zip(fetches, map(decode_strings, run_graph(*arrays)), strict=True))

        return call_signature

    @convert_os_errors()
    def read_asset(self, name: str) -> str:
        """The text of a file in the export's `assets.extra`."""
        return (self.path / EXTRA_DIRECTORY / name).read_text("utf-8")


def decode_strings(array: np.ndarray) -> np.ndarray:
    """Converts an array of `bytes` to one of `str`. Other arrays are returned unchanged."""
    return np.asarray(np.frompyfunc(bytes.decode, 1, 1)(array)) if array.dtype == object else array


def _encode_row(row: Any) -> Any:
    """A lone surrogate, which stands for an invalid byte, stays invalid and gets its status."""
    return row.encode("utf-8", "surrogatepass") if isinstance(row, str) else row
