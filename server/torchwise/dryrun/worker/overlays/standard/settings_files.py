"""JSON and YAML settings, whose numbers remember that they come from a file."""

from __future__ import annotations

import json
import os

from ...core.call import Call
from ...core.context import ctx
from ...core.registry import overlay, spelled
from ...core.values import Unknown, traced_int
from . import files


def _traced(value: object, is_tagged: bool) -> object:
    """Only the server's answers have tags: see `torchwise.dryrun.datafiles`."""
    if isinstance(value, dict):
        if is_tagged and "$unknown" in value:
            return ctx.unknown_because("file")
        pairs = value["$pairs"] if is_tagged and "$pairs" in value else value.items()
        return {key: _traced(each, is_tagged) for key, each in pairs}
    if isinstance(value, list):
        return [_traced(each, is_tagged) for each in value]
    if type(value) is not int:
        return value
    number = traced_int(value, ctx.here())
    number.is_from_file = True
    return number


@overlay("json.load", "json.loads")
def _load_json(call: Call) -> object:
    return _parsed(call, may_be_yaml=False)


@overlay(*spelled("yaml", "load safe_load full_load unsafe_load"))
def load_settings(call: Call) -> object:
    return _parsed(call, may_be_yaml=True)


def _parsed(call: Call, may_be_yaml: bool) -> object:
    source = call.get(0, "stream")
    is_file = isinstance(source, files.File)
    text = files.read_text(source, is_settings=True) if is_file else source
    if not isinstance(text, str) or "object_hook" in call.kwargs:
        makes_objects = call.name != "safe_load" if may_be_yaml else bool(call.kwargs)
        return Unknown(like=text, is_plain=not makes_objects)
    try:
        return _traced(json.loads(text), is_tagged=False)
    except (ValueError, RecursionError):
        answer = ctx.ask("yaml", text) if may_be_yaml else {}
        if answer.get("too_large"):
            files.leave_unread(os.path.basename(str(files.plain(source))) if is_file else "YAML")
        if "value" not in answer:
            return ctx.unknown_because("file")
        return _traced(answer["value"], is_tagged=True)
