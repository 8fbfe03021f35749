"""Locates a pretrained model's files: in a local directory, or on the Hugging Face Hub."""

import dataclasses
import logging
from pathlib import Path

from tfkg.errors import UserError

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class PretrainedModel:
    repository: str
    revision: str
    """A commit hash, so that every user gets the same weights."""
    file_names: tuple[str, ...]


MINILM = PretrainedModel(
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    ("config.json", "model.safetensors", "tokenizer_config.json", "vocab.txt"),
)


def fetch_model_directory(model: PretrainedModel, local_directory: str, flag_name: str) -> Path:
    """A directory that holds `model.file_names`. Cached files need no network request.

    Args:
        local_directory: The user's own copy, or "" to download the pinned revision.
        flag_name: The setting that supplies `local_directory`, for error messages.
    """
    if local_directory:
        for name in model.file_names:
            if not Path(local_directory, name).is_file():
                raise UserError(f"--{flag_name}={local_directory} has no {name}")
        return Path(local_directory)

    import huggingface_hub

    for name in model.file_names:
        path = huggingface_hub.try_to_load_from_cache(
            model.repository, name, revision=model.revision
        )
        if not isinstance(path, str):
            log.info("Downloading %s of %s", name, model.repository)
            try:
                path = huggingface_hub.hf_hub_download(
                    model.repository, name, revision=model.revision
                )
            except Exception as error:  # The client raises its HTTP library's errors as well.
                raise UserError(
                    f"cannot download {model.repository} ({type(error).__name__}); put "
                    f"{', '.join(model.file_names)} from https://huggingface.co/{model.repository}"
                    f"/tree/{model.revision} in a directory, and pass --{flag_name}=<directory>"
                ) from error
    return Path(str(path).removesuffix(name))
