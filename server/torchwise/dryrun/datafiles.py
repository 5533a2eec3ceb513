"""Files that the server reads as data for the worker, which has only the standard library."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

MAX_YAML_CHARACTERS = 1_000_000
MAX_YAML_NODES = 100_000  # with every alias written out
TOO_LARGE = {"too_large": True}
# What JSON has no form for. The worker's `settings_files.py` reads these two.
UNKNOWN = {"$unknown": True}
PAIRS = "$pairs"


def answer(kind: str, about: str) -> dict[str, Any]:
    """`{"value": ...}` for a YAML text or the path of a checkpoint, if it can be read."""
    if kind == "yaml":
        return _yaml(about) if len(about) <= MAX_YAML_CHARACTERS else TOO_LARGE
    if kind == "checkpoint":
        from torchwise.dryrun import checkpoint_files

        outline = checkpoint_files.outline(about)
        return {} if outline is None else {"value": outline}
    return {}


@lru_cache(maxsize=32)
def _yaml(text: str) -> dict[str, Any]:
    import yaml

    class Loader(yaml.SafeLoader):
        """A tag that would build an object, or include a file, gives an unknown value."""

    Loader.add_multi_constructor("", lambda loader, tag, node: NotImplemented)
    try:
        loader = Loader(text)
        root = loader.get_single_node()
        if root is None:
            return {"value": None}
        if not _is_small(root):
            return TOO_LARGE
        return {"value": _as_json(loader.construct_document(root))}
    except Exception:  # PyYAML's constructors raise all kinds on a malformed value
        return {}


def _is_small(root: Any) -> bool:
    pending, count = [root], 0
    while pending and count + len(pending) <= MAX_YAML_NODES:
        count += 1
        contents = pending.pop().value
        if isinstance(contents, list):
            for each in contents:
                pending.extend(each if isinstance(each, tuple) else [each])
        else:
            count += len(contents) // 100
    return not pending


def _is_plain(value: Any) -> bool:
    if isinstance(value, int):
        return value.bit_length() <= 64
    return value is None or isinstance(value, (str, float))


def _as_json(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    if not isinstance(value, dict):
        return value if _is_plain(value) else UNKNOWN
    if all(isinstance(key, str) and not key.startswith("$") for key in value):
        return {key: _as_json(each) for key, each in value.items()}
    if all(map(_is_plain, value)):
        return {PAIRS: [[key, _as_json(each)] for key, each in value.items()]}
    return UNKNOWN
