"""Stores nested dataclasses of NumPy arrays and JSON values in one `.npz` file, without pickle."""

import dataclasses
import enum
import json
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import IO, Any

import numpy as np

JSON_ENTRY = "json"
ARRAY_REFERENCE = "__ndarray__"
"""The only key of a JSON object that stands for a nested array. Its value is the entry's name."""
_JSON_SCALARS = (str, int, float, bool, Any)


def pack_archive(file: IO[bytes], value: Any) -> None:
    """Writes a mapping or a dataclass. An array at the top level is stored under its own key."""
    items = value if isinstance(value, Mapping) else _get_fields(value)
    arrays: dict[str, Any] = {k: v for k, v in items.items() if isinstance(v, np.ndarray)}

    def encode_item(item: Any) -> Any:
        match item:
            case np.ndarray():
                arrays[name := f"nested/{len(arrays)}"] = item
                return {ARRAY_REFERENCE: name}
            case np.generic():
                return item.item()
            case enum.Enum():
                return item.value
            case PurePath():
                return str(item)
            case set() | frozenset():
                return sorted(item)
        return _get_fields(item)

    others = {key: item for key, item in items.items() if key not in arrays}
    text = json.dumps(others, ensure_ascii=False, default=encode_item)
    arrays[JSON_ENTRY] = np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)
    np.savez(file, allow_pickle=False, **arrays)


def unpack_archive(file: IO[bytes]) -> dict[str, Any]:
    """The stored value as dicts, lists and arrays. `restore_type` rebuilds its classes."""
    with np.load(file) as archive:
        if entry := archive.zip.testzip():  # NumPy skips the checksum if a shape has shrunk.
            raise ValueError(f"{entry} fails its checksum")
        arrays = dict(archive)

    def decode_object(item: dict[str, Any]) -> Any:
        return arrays.pop(item[ARRAY_REFERENCE]) if item.keys() == {ARRAY_REFERENCE} else item

    return json.loads(arrays.pop(JSON_ENTRY).tobytes(), object_hook=decode_object) | arrays


def restore_type(value: Any, annotation: Any) -> Any:
    """Converts an unpacked `value` to the type that `annotation` states.

    Class names are not stored, so a class may be renamed or moved. A union is converted if it
    is `T | None`, or if one of its dataclasses has exactly the stored fields.
    """
    if isinstance(annotation, typing.TypeAliasType):
        return restore_type(value, annotation.__value__)
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if value is None or not isinstance(origin, type) or isinstance(value, np.ndarray):
        return value
    if origin is types.UnionType:
        options = [option for option in arguments if option is not types.NoneType]
        if len(options) > 1 and isinstance(value, dict):
            options = [x for x in options if set(_get_field_names(x)) == value.keys()]
        return restore_type(value, options[0]) if len(options) == 1 else value
    if dataclasses.is_dataclass(origin):
        hints = typing.get_type_hints(origin)
        return origin(**{name: restore_type(item, hints[name]) for name, item in value.items()})
    if hasattr(origin, "_fields"):
        field_types = typing.get_type_hints(origin).values()
        return origin(*map(restore_type, value, field_types, strict=True))
    if issubclass(origin, Mapping) and arguments:
        key_type = int if arguments[0] is int else str
        return {key_type(key): restore_type(item, arguments[1]) for key, item in value.items()}
    if origin is tuple and arguments and arguments[-1] is not ...:
        return tuple(map(restore_type, value, arguments, strict=True))
    if origin in (list, tuple, set, frozenset, Sequence):
        if arguments and arguments[0] not in _JSON_SCALARS:
            value = [restore_type(item, arguments[0]) for item in value]
        return value if origin in (list, Sequence) else typing.cast(Any, origin)(value)
    return origin(value) if issubclass(origin, enum.Enum | PurePath) else value


def _get_fields(value: Any) -> dict[str, Any]:
    if not dataclasses.is_dataclass(value):
        raise TypeError(f"cannot store a {type(value).__name__} in an archive")
    return {name: getattr(value, name) for name in _get_field_names(value)}


def _get_field_names(value: Any) -> list[str]:
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return [field.name for field in fields if field.init]
