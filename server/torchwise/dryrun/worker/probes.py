"""Models that the program never got to call are called with unknown inputs.

Each layer then guesses its input, which is enough to check that the layers fit one another.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

from .call import Call
from .python import calls, classes, functions
from .sites import Site
from .state import on, run
from .tensors import modules
from .values import Raised, Undecided

SCRIPT_STEPS, LIBRARY_STEPS = 80_000, 9_000  # for one model
LIBRARY_FILE_STEPS = 12_000


class UsedModels:
    def __init__(self) -> None:
        self.instances: dict[Any, list[Any]] = {}
        self.called: set[type] = set()


@on("instantiated")
def _note_instance(instance: Any, call: Call) -> None:
    if isinstance(instance, nn.Module):
        modules.info(instance).created = call
        run.state(UsedModels).instances.setdefault(type(instance), []).append(instance)


@on("enter")
def _note_call(frame: Any) -> None:
    function = frame.function
    if function.__name__ in ("forward", "training_step") and function.owner is not None:
        run.state(UsedModels).called.update((function.owner, type(frame.receiver)))


def own_models() -> dict[Any, Site]:
    sites = run.state(classes.Classes).sites
    return {
        kind: site
        for kind, site in sites.items()
        if issubclass(kind, nn.Module) and not site.source.installed
    }


def probe_unchecked_models() -> None:
    used = run.state(UsedModels)
    run.probing = True
    torch._C._set_grad_enabled(True)
    file_limit = run.step_limit if run.is_script else run.steps + LIBRARY_FILE_STEPS
    for kind in _in_probing_order(used):
        if run.steps > file_limit:
            break
        if kind not in used.called and _defines(kind, "forward", "training_step"):
            run.module_calls.clear()
            try:
                with run.within(SCRIPT_STEPS if run.is_script else LIBRARY_STEPS):
                    _probe(kind, used)
            except (Raised, Undecided, RecursionError):
                continue
            except MemoryError:
                raise
            except Exception:
                run.log_error()


def _in_probing_order(used: UsedModels) -> list[Any]:
    """Whole models first: they call their blocks with the sizes that those really get."""
    own = own_models()
    built = [kind for kind in reversed(used.instances) if kind in own]
    in_entry = [kind for kind, site in own.items() if site.source is run.sources[0]]
    last_first = in_entry[::-1]
    if run.is_script:
        return list(dict.fromkeys([*built, *last_first]))
    # Without its settings a whole model says no more than its blocks, which come earlier.
    with_defaults = [kind for kind in last_first if not _unknown_arguments(kind.__init__)]
    return list(dict.fromkeys([*built, *with_defaults, *in_entry]))


def _defines(kind: type, *names: str) -> bool:
    found = (getattr(kind, name, None) for name in names)
    return any(isinstance(each, (functions.Function, calls.Wrapper)) for each in found)


def _unknown_arguments(function: Any) -> dict[str, Any]:
    while isinstance(function, calls.Wrapper):
        function = function.inner
    names = function.required[1:] if isinstance(function, functions.Function) else []
    return {name: run.lost("probed", name=name) for name in names}


def _probe(kind: Any, used: UsedModels) -> None:
    site = classes.site_of(kind)
    assert site
    run.frame.source, run.frame.node = site.source, site.headline.node
    run.frame.statement = site.node
    if kind in used.instances:
        instance = used.instances[kind][0]
    else:
        making = Call(kind, [], _unknown_arguments(kind.__init__))
        init = functions.definition_of(kind.__init__)
        making.more_args = init is not None and init.node.args.vararg is not None
        instance = calls.perform(making)
    if isinstance(instance, nn.Module):
        run.emit("probe", instance)
        if kind not in used.called and _defines(kind, "forward"):
            calls.invoke(instance, **_unknown_arguments(kind.forward))
