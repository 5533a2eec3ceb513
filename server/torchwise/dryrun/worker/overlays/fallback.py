"""What a model of a library does with a call that it cannot answer."""

from __future__ import annotations

from typing import Any

from ..core.call import Call
from ..core.context import ctx
from ..interp import calls


def not_followed(call: Call) -> Any:
    """Treats it as a call of unknown code, which may change its arguments."""
    return calls.perform(call.redirected(ctx.unknown_because("argument", name=call.callee)))
