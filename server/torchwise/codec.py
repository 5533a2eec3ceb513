"""Dataclasses to and from JSON, for the worker's answers, caches and stored reports."""

from __future__ import annotations

import dataclasses
import types
import typing
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


def encode(value: Any) -> Any:
    if value is None or isinstance(value, str | int):  # most are, and the tests below are slow
        return value
    if dataclasses.is_dataclass(value):
        return {each.name: encode(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    return value


def decode(kind: type[T], data: Any) -> T:
    """Fields that `kind` lacks are skipped, so data from a later release still opens."""
    return typing.cast(T, _decode(kind, data))


@cache
def _fields(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


@cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(kind), typing.get_args(kind)


def _decode(kind: Any, data: Any) -> Any:
    if not isinstance(data, (dict, list)):
        return data
    origin, parts = _parts(kind)
    if origin in (types.UnionType, typing.Union):
        nested = (part for part in parts if dataclasses.is_dataclass(part) or typing.get_args(part))
        return _decode(next(nested, Any), data)
    if origin in (tuple, list):
        return origin(_decode(parts[0], item) for item in data)
    if isinstance(data, dict) and origin in (Mapping, dict):
        return {key: _decode(parts[1], item) for key, item in data.items()}
    if isinstance(data, dict) and isinstance(kind, type) and dataclasses.is_dataclass(kind):
        known = _fields(kind)
        return kind(**{key: _decode(known[key], data[key]) for key in data if key in known})
    return data
