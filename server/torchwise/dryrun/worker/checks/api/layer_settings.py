"""Layers that cannot be built as they are written, and classes that stand in for an instance."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from torch import nn

from ...core import findings, syntax
from ...core.codes import Code
from ...core.context import ctx, say
from ...core.sites import Site
from ...core.values import first_unknown, is_int
from ...interp import expressions
from ...interp.events import called_on_class
from ...tensors import origins
from ...tensors.events import is_built_from_data, layer_refused
from ...tensors.facts import tensors_in
from ..common import advice, size_fixes
from . import arguments

if TYPE_CHECKING:
    from ...core.call import Call
    from ...tensors.layers import Built


STATELESS = ("activation", "dropout", "flatten", "pooling")  # modules of `torch.nn.modules`
# A setting, another that must divide it, and the problem where it does not.
DIVISORS: tuple[tuple[str, str, Code], ...] = (
    ("embed_dim", "num_heads", "attention-heads"),
    ("d_model", "nhead", "attention-heads"),
    ("in_channels", "groups", "conv-groups"),
    ("out_channels", "groups", "conv-groups"),
    ("num_channels", "num_groups", "conv-groups"),
)


@layer_refused.answer
def diagnose(kind: type, built: Built, error: Exception) -> None:
    settings = built.settings
    for whole, part, code in DIVISORS:
        size, count = settings.get(whole, 0), settings.get(part, 0)
        if is_int(size) and is_int(count) and count > 0 and size % count:
            _report_indivisible(built, whole, part, code)
            return
    for name, value in settings.items():
        if type(value) is float and name.endswith(("features", "channels", "size", "dim")):
            arguments.report_float_size(built.call, value, built.site_of(name))
            return
    if isinstance(error, TypeError):
        arguments.wrong_signature(built.call, error)
    elif isinstance(error, ValueError) and first_unknown(settings) is None:
        message = say("api.setting-refused", name=built.call.callee, reason=str(error)[:160])
        code = "kernel-arguments" if "padding" in str(error) else "layer-setting"
        findings.error(code, message, raises=ValueError)


def _report_indivisible(built: Built, whole: str, part: str, code: Code) -> None:
    size, count = built.settings[whole], built.settings[part]
    divisors = [each for each in range(1, size + 1) if size % each == 0]
    nearest = min(divisors, key=lambda each: (abs(each - count), -each))
    values = {"whole": whole, "size": size, "part": part, "count": count}
    is_heads = code == "attention-heads"
    findings.error(
        code,
        say("shape.heads" if is_heads else "shape.groups", **values),
        raises=AssertionError if is_heads else ValueError,
        causes=[
            *origins.definition_causes(count, built.site_of(part)),
            *origins.definition_causes(size, built.site_of(whole)),
        ],
        fixes=size_fixes.for_setting(built, part, nearest),
    )


@is_built_from_data.answer
def is_given_data(kind: type, call: Call) -> bool:
    """`nn.CrossEntropyLoss(output, target)` builds a loss; it does not compute one."""
    given = tensors_in(call.args, 1)
    is_loss = issubclass(kind, nn.modules.loss._Loss) and len(given) == 2
    is_stateless = kind.__module__.endswith(STATELESS) and given and given[0].dim()
    if not (is_loss or is_stateless):
        return False
    alias = _alias_of(call.site.callee, kind)
    findings.error(
        "module-class-called",
        say("api.class-called", name=kind.__name__),
        causes=[(alias, say("api.class-not-instance", name=kind.__name__))],
        fixes=[advice.instantiate(alias or call.site.callee, kind)],
    )
    return True


@called_on_class.listen
def _method_of_class(call: Call) -> None:
    """`model = Net`, and then `model.parameters()`."""
    owner, scope = call.site.receiver, ctx.frame.scope
    if call.args or owner is None or not isinstance(owner.node, ast.Name):
        return
    kind = expressions.look_up(scope, owner.code)
    if isinstance(kind, type):
        alias, message = _alias_of(owner, kind), say("api.class-not-instance", name=kind.__name__)
        findings.report(
            "module-class-called",
            "error",
            message,
            site=owner,
            causes=[(alias, message)],
            fixes=[advice.instantiate(alias, kind)],
            once=kind,
        )
        scope.holder(owner.code).names[owner.code] = ctx.unknown_because(
            "class", name=kind.__name__
        )


def _alias_of(callee: Site, kind: type) -> Site | None:
    """The `nn.MSELoss` in `criterion = nn.MSELoss`."""
    if syntax.last_name(callee.node) == kind.__name__:
        return None
    for source in ctx.sources:
        for node in ast.walk(source.tree):
            is_assignment = isinstance(node, ast.Assign) and node in ctx.executed
            value = getattr(node, "value", None)
            if is_assignment and syntax.last_name(value) == kind.__name__:
                return Site(source, value)
    return None
