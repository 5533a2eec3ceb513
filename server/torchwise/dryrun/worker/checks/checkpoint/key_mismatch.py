"""A checkpoint whose keys are not those of the model."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from ...core import findings
from ...core.codes import Code
from ...core.context import ctx, say
from ...core.findings import Cause, edit, fix
from ...core.sites import Json, Site
from ...interp import attributes
from ...interp.events import dict_comprehended
from ...overlays.events import before_state_dict_loaded
from ...overlays.pytorch import checkpoints
from ...tensors import modules
from ..common import advice
from ..common.advice import Fix
from . import size_mismatch

if TYPE_CHECKING:
    from ...core.call import Call


CONSUME = "${torch.nn.modules.utils:consume_prefix_in_state_dict_if_present}"
WRAPPED = "module."  # what `DataParallel` and its distributed kin put before each key
PREFIXES = (WRAPPED, "_orig_mod.", "model.")
MAX_CUT = 11


class Rekeyed:
    def __init__(self) -> None:
        self.sites: dict[int, tuple[dict[Any, Any], Site]] = {}  # each dict, and its comprehension


@dict_comprehended.listen
def _note_rekeyed(site: Site, table: dict[Any, Any]) -> None:
    if table and isinstance(next(iter(table.values())), torch.Tensor):
        ctx.state(Rekeyed).sites[id(table)] = table, site


class Reason(NamedTuple):
    code: Code
    message: Json
    mend: Fix = None
    causes: Sequence[Cause] = ()


class Mismatch:
    def __init__(self, module: Any, given: dict[Any, Any], call: Call) -> None:
        self.module, self.given, self.call = module, given, call
        self.own = module.state_dict(keep_vars=True)
        needed = (key for key in self.own if not key.endswith("num_batches_tracked"))
        self.missing = [key for key in needed if key not in given]
        self.extra = [key for key in given if key not in self.own]

    def nested(self) -> Reason | None:
        """The weights are one entry of the checkpoint."""
        for key, entry in self.given.items():
            if isinstance(entry, dict) and self.own.keys() & entry.keys():
                title = say("fix.take-entry", key=str(key))
                site = self.call.site_of(self.given) if str(key).isidentifier() else None
                message = say("checkpoint.nested", key=str(key))
                return Reason(
                    "state-dict-nested", message, advice.replace(title, site, f'$0["{key}"]')
                )
        return None

    def prefixed_checkpoint(self) -> Reason | None:
        for prefix in PREFIXES:
            if all(str(key).startswith(prefix) for key in self.extra):
                if any(key.removeprefix(prefix) in self.own for key in self.extra):
                    message = say("checkpoint.prefix", prefix=prefix, key=self.extra[0])
                    return Reason("state-dict-prefix", message, self._strip(prefix))
        return None

    def _strip(self, prefix: str) -> Fix:
        title, site = say("fix.strip-prefix", prefix=prefix), self.call.site_of(self.given)
        if site is not None and isinstance(site.node, (ast.Name, ast.Subscript, ast.Attribute)):
            code = f'{CONSUME}({site.code}, "{prefix}")'
            return fix(title, edit("insert-before", self.call.site, code))
        code = f'{{key.removeprefix("{prefix}"): value for key, value in $0.items()}}'
        return advice.replace(title, site, code)

    def wrapped_model(self) -> Reason | None:
        if not self.missing or not set(self.missing) <= {f"{WRAPPED}{key}" for key in self.given}:
            return None
        site = self.call.site_of(self.module)
        mend = advice.replace(say("fix.through-module"), site, "$0.module")
        return Reason(
            "state-dict-prefix", say("checkpoint.model-prefix", key=self.missing[0]), mend
        )

    def cut_keys(self) -> Reason | None:
        """`key[7:]` was applied to keys that had no prefix."""
        for count in range(1, MAX_CUT + 1) if self.missing else ():
            if {key[count:] for key in self.missing} <= set(self.extra):
                key, slices = self.missing[0], _key_slices(self.given, count)
                mend = _remove_prefix(slices[0]) if slices and count == len(WRAPPED) else None
                message = say("checkpoint.cut", count=count, key=key, left=key[count:])
                causes = [(each, say("checkpoint.cut-here")) for each in slices]
                return Reason("state-dict-prefix", message, mend, causes)
        return None

    def other_model(self) -> Reason:
        key = "checkpoint.missing" if self.missing else "checkpoint.extra"
        key = "checkpoint.both" if self.missing and self.extra else key
        message = say(key, missing=few(self.missing), extra=few(self.extra))
        built = modules.info(self.module).site, say("cause.built-here")
        return Reason("state-dict-keys", message, causes=[built])


def differ(module: Any, given: dict[Any, Any], strict: bool, call: Call) -> bool:
    """Whether the keys keep it from loading. Reports why."""
    keys = Mismatch(module, given, call)
    loads_nothing = len(keys.missing) == len(keys.own)
    if not (keys.missing or keys.extra) or not (strict or loads_nothing):
        return False
    reason = keys.nested() or keys.prefixed_checkpoint() or keys.wrapped_model() or keys.cut_keys()
    if reason is None and not strict:
        return True  # the weights of another model, of which any that fit are welcome
    code, message, mend, causes = reason or keys.other_model()
    causes = [*causes, *checkpoints.history(given)]
    if strict:
        findings.error(code, message, causes=causes, fixes=[mend])
    else:
        message = say("checkpoint.nothing-loaded", reason=message)
        findings.report(code, "warning", message, causes=causes, fixes=[mend])
    return True


def few(keys: list[Any]) -> str:
    return ", ".join(f"`{key}`" for key in keys[:2]) + (", …" if len(keys) > 2 else "")


def _key_slices(given: dict[Any, Any], count: int) -> list[Site]:
    known = ctx.state(Rekeyed).sites.get(id(given))
    roots = [known[1]] if known else [Site(source, source.tree) for source in ctx.sources]
    return [
        root.at(node)
        for root in roots
        for node in ast.walk(root.node)
        if isinstance(node, ast.Subscript) and ast.unparse(node.slice) == f"{count}:"
    ]


def _remove_prefix(key_slice: Site) -> Fix:
    code = f'{key_slice.at(key_slice.node.value).code}.removeprefix("{WRAPPED}")'
    return advice.replace(say("fix.strip-prefix", prefix=WRAPPED), key_slice, code)


@before_state_dict_loaded.answer
def check(module: Any, given: dict[Any, Any], strict: bool, call: Call) -> None:
    if any(map(_customises_loading, module.modules())):
        return
    is_whole = modules.is_whole(module) and not ctx.is_incomplete(given)
    if not (is_whole and differ(module, given, strict, call)):
        size_mismatch.check(module, given, call)


def _customises_loading(module: Any) -> bool:
    has_hook = attributes.overrides(module, "_load_from_state_dict")
    return has_hook or modules.info(module).keys_guessed
