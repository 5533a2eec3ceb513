"""Checking one file of a library spends only a little on each call into the library's other files.

Those have their own turn, and their base classes and decorators can cost seconds.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..core.call import Call
from ..core.context import ctx
from . import unknown_values

if TYPE_CHECKING:
    from .functions import Function

STEPS = 900


class CallBudget:
    def __init__(self) -> None:
        self.in_force = False
        self.exceeded: set[Function] = set()


def applies(function: Function) -> bool:
    is_elsewhere = function.site.source is not ctx.sources[0]
    return is_elsewhere and not ctx.is_script and not ctx.state(CallBudget).in_force


def call_within(function: Function, call: Call) -> object:
    state = ctx.state(CallBudget)
    if function not in state.exceeded:
        state.in_force = True
        try:
            with ctx.within(STEPS):
                return function.run(call)
        finally:
            state.in_force = False
        state.exceeded.add(function)
    unknown = ctx.unknown_because("not-followed", name=function.__name__)
    if function.__name__ == "__init__":
        unknown_values.half_built(call.get(0))
        return None
    return unknown_values.call(call.redirected(unknown))
