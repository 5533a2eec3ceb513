"""Models that the program never got to call are called with unknown inputs.

Each layer then guesses its input, which is enough to check that the layers fit one another.
"""

from __future__ import annotations

import torch
from torch import nn

from ..core.call import Call
from ..core.context import ctx
from ..core.frames import Frame
from ..core.sites import Site
from ..core.values import Raised, Undecided
from ..interp import calls, classes, functions
from ..interp.events import function_entered, instance_created
from ..tensors import modules
from ..tensors.events import model_probed

SCRIPT_STEPS, LIBRARY_STEPS = 80_000, 9_000  # for one model
LIBRARY_FILE_STEPS = 12_000


class UsedModels:
    def __init__(self) -> None:
        self.instances: dict[type, list[nn.Module]] = {}
        self.called: set[type] = set()


@instance_created.listen
def _note_instance(instance: object, call: Call) -> None:
    if isinstance(instance, nn.Module):
        modules.info(instance).created = call
        ctx.state(UsedModels).instances.setdefault(type(instance), []).append(instance)


@function_entered.listen
def _note_call(frame: Frame) -> None:
    function = frame.function
    if (
        function
        and function.__name__ in ("forward", "training_step")
        and function.owner is not None
    ):
        ctx.state(UsedModels).called.update((function.owner, type(frame.receiver)))


def own_models() -> dict[type[nn.Module], Site]:
    sites = ctx.state(classes.Classes).sites
    return {
        kind: site
        for kind, site in sites.items()
        if issubclass(kind, nn.Module) and not site.source.installed
    }


def probe_unchecked_models() -> None:
    used = ctx.state(UsedModels)
    ctx.probing = True
    torch._C._set_grad_enabled(True)
    file_limit = ctx.step_limit if ctx.is_script else ctx.steps + LIBRARY_FILE_STEPS
    for kind in _in_probing_order(used):
        if ctx.steps > file_limit:
            break
        if kind not in used.called and _defines(kind, "forward", "training_step"):
            try:
                with ctx.within(SCRIPT_STEPS if ctx.is_script else LIBRARY_STEPS):
                    _probe(kind, used)
            except (Raised, Undecided, RecursionError):
                continue
            except MemoryError:
                raise
            except Exception:
                ctx.log_error()


def _in_probing_order(used: UsedModels) -> list[type[nn.Module]]:
    """Whole models first: they call their blocks with the sizes that those really get."""
    own = own_models()
    built = [kind for kind in reversed(used.instances) if kind in own]
    in_entry = [kind for kind, site in own.items() if site.source is ctx.sources[0]]
    last_first = in_entry[::-1]
    if ctx.is_script:
        return list(dict.fromkeys([*built, *last_first]))
    # Without its settings a whole model says no more than its blocks, which come earlier.
    with_defaults = [kind for kind in last_first if not _unknown_arguments(kind.__init__)]
    return list(dict.fromkeys([*built, *with_defaults, *in_entry]))


def _defines(kind: type, *names: str) -> bool:
    found = (getattr(kind, name, None) for name in names)
    return any(isinstance(each, (functions.Function, calls.Wrapper)) for each in found)


def _unknown_arguments(function: object) -> dict[str, object]:
    while isinstance(function, calls.Wrapper):
        function = function.inner
    names = function.required[1:] if isinstance(function, functions.Function) else []
    return {name: ctx.unknown_because("probed", name=name) for name in names}


def _probe(kind: type[nn.Module], used: UsedModels) -> None:
    site = classes.site_of(kind)
    assert site
    ctx.frame.source, ctx.frame.node = site.source, site.headline.node
    ctx.frame.statement = site.node
    if kind in used.instances:
        instance = used.instances[kind][0]
    else:
        making = Call(kind, [], _unknown_arguments(kind.__init__))
        init = functions.definition_of(kind.__init__)
        making.more_args = init is not None and init.node.args.vararg is not None
        instance = calls.perform(making)
    if isinstance(instance, nn.Module):
        model_probed.emit(instance)
        if kind not in used.called and _defines(kind, "forward"):
            calls.invoke(instance, **_unknown_arguments(kind.forward))
