"""JSON and YAML settings, whose numbers remember that they come from a file."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from ..call import Call
from ..registry import model, spelled
from ..state import run
from ..values import Unknown, num
from . import files


def _traced(value: Any) -> Any:
    if isinstance(value, dict):  # see `torchwise.dryrun.datafiles` for the two tags
        pairs = value.get("$pairs", value.items())
        return run.lost("file") if "$unknown" in value else {k: _traced(v) for k, v in pairs}
    if isinstance(value, list):
        return [_traced(each) for each in value]
    if type(value) is not int:
        return value
    number = num(value, run.here())
    number.is_from_file = True
    return number


@model("json.load", "json.loads", *spelled("yaml", "load safe_load full_load unsafe_load"))
def load_settings(call: Call) -> Any:
    source = call.get(0, "stream")
    is_file = isinstance(source, files.File)
    text = files.read_text(source, is_settings=True) if is_file else source
    if not isinstance(text, str) or "object_hook" in call.kwargs:
        return Unknown(like=text)
    try:
        return _traced(json.loads(text))
    except (ValueError, RecursionError):
        answer = run.ask("yaml", text) if not re.search(r"\bjson\b", call.callee) else {}
        if answer.get("too_large"):
            files.leave_unread(os.path.basename(str(files.plain(source))) if is_file else "YAML")
        return _traced(answer["value"]) if "value" in answer else run.lost("file")
