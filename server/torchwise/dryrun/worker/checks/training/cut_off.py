"""Layers that feed the loss through a cut in the graph, so that no gradient ever reaches them."""

from __future__ import annotations

from collections.abc import Iterator

from ...core import syntax
from ...core.context import say
from ...core.registry import words
from ...core.tensor_info import TensorInfo
from ...tensors import modules, names
from ..common import graph_cuts, intent, report, untraced_code
from ..common.trace import Moment, Trace, at_end, by_place, ids_of

LEAVES_TORCH = words("tensor Tensor FloatTensor numpy item tolist")
ACCIDENTS = LEAVES_TORCH | {"data", "Variable"}


@at_end
def _check(trace: Trace) -> None:
    passes = trace.of("backward")
    if not passes or trace.has_blind_backward() or trace.of("gradients"):
        return
    starved = {each for step in trace.of("step") for each in step.ids or ()}
    starved -= {each for moment in passes for each in moment.ids or ()}
    for backward, *_ in by_place(passes) if starved else ():
        for cut, feeds_layer in _cuts(backward.detail[0]):
            made = next((each for each in cut.ancestors() if _is_starved(each, starved)), None)
            if made and _is_accident(trace, cut, made, feeds_layer):
                if not untraced_code.may_call(".backward") and not untraced_code.is_named(
                    untraced_code.GRADIENT_WRITE
                ):
                    _report(backward, cut, made)
                return


@at_end
def _check_terms(trace: Trace) -> None:
    for backward, *_ in by_place(each for each in trace.of("backward") if each.subject):
        for term in _constant_terms(backward.detail[0]):
            cut = graph_cuts.find_cut(term, limit=12)
            if cut and cut.name in LEAVES_TORCH and cut.grad_enabled and cut.site:
                # A running total that is only logged may be mixed in from an earlier round.
                if cut.born > _last_backward_before(trace, backward):
                    causes, fixes = graph_cuts.explain_cut(cut)
                    report.warn(
                        "parameter-cut-off",
                        backward,
                        say("weights.constant-term", cut=cut.name),
                        site=cut.site,
                        causes=[*causes, (backward.site, say("loop.computed-here"))],
                        fixes=fixes,
                    )


def _last_backward_before(trace: Trace, moment: Moment) -> int:
    return max((each.time for each in trace.of("backward") if each.index < moment.index), default=0)


def _constant_terms(loss: TensorInfo) -> Iterator[TensorInfo]:
    """The summands of a loss that have no graph."""
    queue = [loss]
    for facts in queue:
        if facts.name in ("add", "add_") and not facts.shape and len(queue) < 50:
            queue += [each for each in facts.parents if each.requires_grad]
            yield from (e for e in facts.parents if not (e.requires_grad or e.grad_guessed))
        elif facts.name in ("scale", "truediv", "div"):
            queue += facts.parents[:1]


def _cuts(loss: TensorInfo) -> Iterator[tuple[TensorInfo, bool]]:
    """Each cut on the way to a loss's prediction, and whether a layer comes after it."""
    queue, seen = [(loss, False)], {id(loss)}
    for facts, feeds_layer in queue:
        if not facts.requires_grad and any(each.requires_grad for each in facts.parents):
            if facts.grad_enabled and facts.site and not facts.site.source.installed:
                yield facts, feeds_layer
            continue
        is_loss = facts.name in names.LOSSES
        for parent in facts.parents[:1] if is_loss else facts.parents:
            if id(parent) not in seen:
                seen.add(id(parent))
                queue.append((parent, feeds_layer or (facts.layer is not None and not is_loss)))


def _is_starved(facts: TensorInfo, starved: set[int]) -> bool:
    if facts.layer is None or not facts.requires_grad:
        return False
    return not starved.isdisjoint(id(e) for e in facts.layer.parameters() if e.requires_grad)


def _is_accident(trace: Trace, cut: TensorInfo, made: TensorInfo, feeds_layer: bool) -> bool:
    site = cut.site
    if site is None or not feeds_layer or cut.name not in (*ACCIDENTS, "detach"):
        return False
    if cut.parents[0].name == "sub":
        return False  # a straight-through estimator
    if not all(syntax.is_main_guard(each) for each in syntax.conditions(site)):
        return False
    statement = syntax.statements(site)[0]
    nearby = site.source.lines[max(statement.lineno - 2, 0) : statement.end_lineno]
    holders = [getattr(each, "name", "") for each in syntax.outwards(site)]
    if intent.freezes_weights([*nearby, *holders, made.call.callee if made.call else ""]):
        return False
    weights = ids_of(made.layer.parameters())
    is_pretrained = any(each.touches(weights) for each in trace.of("load"))
    return made.layer.training and not is_pretrained


def _report(backward: Moment, cut: TensorInfo, made: TensorInfo) -> None:
    causes, fixes = graph_cuts.explain_cut(cut)
    leaves_torch = cut.site and {"numpy", "tolist"} & syntax.names(syntax.statements(cut.site)[0])
    report.warn(
        "parameter-cut-off",
        backward,
        say("weights.cut-off", name=made.call.callee if made.call else made.name, cut=cut.name),
        site=cut.site,
        causes=[*causes, (modules.info(made.layer).site, say("weights.never-learns"))],
        fixes=[] if leaves_torch else fixes,
    )
