"""Notes the memory that each `backward()` needs, and warns when the GPU has less."""

from __future__ import annotations

import ast

from torch import nn

from ...core.context import ctx, say
from ...core.findings import edit, fix
from ...core.sites import Json, Site
from ...core.values import TracedInt
from ...overlays.events import activations_checkpointed, backward_done
from ...overlays.pytorch.backward import Pass
from ...tensors import devices, origins
from ...tensors.facts import facts_of, tensors_in
from ..common import footprint, report
from ..common.trace import MAX_ANCESTORS, Moment, Trace, at_end, by_place, note, records

# Tensors of each parameter's size that an optimizer keeps.
STATES = {
    "Adam": 2, "AdamW": 2, "Adamax": 2, "NAdam": 2, "RAdam": 2, "SparseAdam": 2, "Adadelta": 2,
    "Rprop": 2, "Adagrad": 1, "ASGD": 1, "RMSprop": 1,
}  # fmt: skip
EXTRA_STATES = ("momentum", "amsgrad", "centered")


class MemoryNotes:
    def __init__(self) -> None:
        self.by_call: dict[Site, Json] = {}  # of each `backward()`


@activations_checkpointed.listen
def _recomputed() -> None:
    note("recomputed", None)


@backward_done.listen
def _backward(record: Pass) -> None:
    if ctx.request.notes or ctx.request.gpu_memory:
        is_adding = any(each.is_leaf and each.grad is not None for each in record.leaves)
        note("measure", record.call, subject=record, detail=is_adding)


class Step:
    def __init__(self, trace: Trace, moment: Moment) -> None:
        leaves = moment.subject.leaves
        ancestors = list(facts_of(moment.subject.loss).ancestors(MAX_ANCESTORS))
        sources = set(map(id, ancestors))
        self.forwards = [
            each
            for each in trace.of("forward")
            if any(id(output) in sources for output in each.detail.outputs)
        ]
        held = [*leaves, *(p for each in records() for p in each.parameters)]
        for each in self.forwards:
            held += [*each.subject.parameters(), *each.subject.buffers()]
        weights = list({id(each): each for each in held}.values())
        self.parameters = sum(map(footprint.size, weights))
        self.gradients = sum(map(footprint.size, leaves))
        self.optimizer, self._scratch = _optimizer_bytes(trace)
        self._is_adding = moment.detail
        gates = footprint.recurrent_bytes(ancestors)
        self.backward = footprint.Backward(moment.subject.loss, weights, self._is_adding, gates)
        inputs = tensors_in(self.forwards[0].detail.inputs) if self.forwards else []
        self.input = inputs[0] if inputs and inputs[0].dim() > 1 else None
        self.is_on_gpu = all(facts_of(each).device == "cuda" for each in weights if each.dim())

    def peak(self, scale: float = 1.0) -> int:
        during_backward = self.backward.peak(scale) + self.gradients * self._is_adding
        during_step = self.gradients + self._scratch
        return self.parameters + self.optimizer + max(during_backward, during_step)


def _optimizer_bytes(trace: Trace) -> tuple[int, int]:
    """The state of all optimizers, and the most that one needs for a moment in its step."""
    trained = {each for moment in trace.of("backward") for each in moment.ids or ()}
    state = scratch = 0
    for record in records():
        kinds = (base.__name__ for base in type(record.optimizer).__mro__)
        count = next((STATES[name] for name in kinds if name in STATES), 0)
        for group in record.groups:
            weights = [each for each in tensors_in(group["params"], 1) if id(each) in trained]
            sizes = [footprint.size(each) for each in weights]
            state += sum(sizes) * (count + sum(bool(group.get(name)) for name in EXTRA_STATES))
            if count and weights and record.call.kwargs.get("fused") is not True:
                # On a GPU, torch updates all tensors at once; elsewhere, one after another.
                is_at_once = facts_of(weights[0]).device == "cuda"
                is_at_once &= record.call.kwargs.get("foreach") is not False
                scratch = max(scratch, sum(sizes) if is_at_once else 2 * max(sizes))
    return state, scratch


def _is_measurable(moment: Moment) -> bool:
    sources = facts_of(moment.subject.loss).ancestors(MAX_ANCESTORS)
    return moment.subject.is_whole and moment.is_own and all(each.is_certain for each in sources)


@at_end
def _check(trace: Trace) -> None:
    if trace.of("recomputed"):
        return
    for group in by_place(trace.of("measure")):
        steps = [(Step(trace, each), each) for each in group[:2] if _is_measurable(each)]
        if not steps:
            continue
        step, moment = max(steps, key=lambda pair: pair[0].peak())
        ctx.state(MemoryNotes).by_call.setdefault(
            moment.site,
            {
                "span": moment.site.span,
                "parameters": step.parameters,
                "gradients": step.gradients,
                "optimizer": step.optimizer,
                "activations": step.backward.saved,
                "peak": step.peak(),
                "batch_size": None if step.input is None else step.input.shape[0],
            },
        )
        limit = ctx.request.gpu_memory
        is_split = any(isinstance(each.subject, nn.DataParallel) for each in step.forwards)
        is_split |= devices.may_use_several_gpus()
        if limit and step.is_on_gpu and not is_split and step.peak() > limit:
            _report(step, moment, limit)


def _text(count: int) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"


def _report(step: Step, moment: Moment, limit: int) -> None:
    shown = {"peak": _text(step.peak()), "limit": _text(limit)}
    if step.input is None:
        return report.warn("cuda-out-of-memory", moment, say("footprint.too-much", **shown))
    batch = step.input.shape[0]
    # A power of two leaves room for what the estimate leaves out.
    sizes = (1 << power for power in reversed(range(batch.bit_length())))
    fitting = next((each for each in sizes if step.peak(each / batch) <= limit), None)
    if fitting is None:
        return report.warn("cuda-out-of-memory", moment, say("footprint.never-fits", **shown))
    made, _, number, _ = origins.size(facts_of(step.input), 0)
    is_literal = type(number) is TracedInt and isinstance(number.site.node, ast.Constant)
    # A size that the data had before the loop is that of the whole dataset.
    is_drawn = made.name == "collate" or (made.in_loop and not made.parents)
    is_batch = is_literal and is_drawn and not number.is_from_file
    change = edit("replace", number.site, str(fitting)) if is_batch else None
    report.warn(
        "cuda-out-of-memory",
        moment,
        say("footprint.smaller-batch", **shown, batch=batch, fitting=fitting),
        causes=origins.size_causes(step.input, 0),
        fixes=[fix(say("footprint.set-batch", size=fitting), change)],
    )
