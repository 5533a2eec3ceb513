"""Fixes that follow from the real values alone, for a crash that the dry run could not reach."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from torchwise.check.sharing import is_shared
from torchwise.diagnoses import layer_sizes, recipes
from torchwise.fixes.from_recipes import unsafe_fix
from torchwise.model import Fix, Span
from torchwise.rules.kit import argument
from torchwise.runtime import layers
from torchwise.runtime.flow import Flow, Source
from torchwise.runtime.operands import Operand
from torchwise.runtime.record import Crash, Layer, Value
from torchwise.runtime.scripts import Scripts
from torchwise.source.writes import is_result_written_to

# For a code: which of the layer's arguments has the wrong dtype.
ARGUMENTS = {"embedding-index-dtype": 0, "loss-target-dtype": 1}
TAKE_INTEGERS = ("Embedding", "EmbeddingBag", "CrossEntropyLoss", "NLLLoss")
REPEATING = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp, ast.DictComp)


def repairs(
    crash: Crash, code: str, operands: list[Operand], flow: Flow, scripts: Scripts
) -> Iterator[Fix]:
    layer = crash.layer
    if code == "view-not-contiguous" and flow.calls:
        yield from _reshape(flow.calls[-1][1])
    if not layer or not layer.inputs:
        return
    if code == "batchnorm-single-sample" and layer.inputs[0].shape[:1] == (1,):
        yield from _drop_last(flow)
    elif code in layer_sizes.SETTINGS:
        yield from _resize(layer, layer_sizes.SETTINGS[code], flow, scripts)
    elif tuple(each.value for each in operands) == layer.inputs:
        yield from _convert(layer, code, operands)


def _reshape(running: Source) -> Iterator[Fix]:
    match running.node:
        case ast.Call(ast.Attribute(attr="view") as method) as call:
            if is_result_written_to(running.script.outline, call):
                return  # the write would go into a copy
            yield unsafe_fix(recipes.reshape(), running.script.span(method))


def _drop_last(flow: Flow) -> Iterator[Fix]:
    """When the loop's loader makes larger batches, this one was its last."""
    for source, loader in _looped_over(flow):
        if loader.settings.get("batch_size", 1) > 1:
            made = _loader_calls(source, flow)
            if len(made) == 1 and not loader.settings.get("drop_last"):
                yield unsafe_fix(recipes.drop_last(), made.pop())
            return


def _looped_over(flow: Flow) -> Iterator[tuple[Source, Value]]:
    """The recorded values in the headers of the running loops, innermost first."""
    for frame, running in reversed(flow.calls):
        script = running.script
        loops = (x for x, _ in script.outline.ancestors(running.node) if isinstance(x, ast.For))
        for node in (node for loop in loops for node in ast.walk(loop.iter)):
            if value := frame.values.get(ast.unparse(node)):
                yield Source(script, node), value


def _loader_calls(loader: Source, flow: Flow) -> set[Span]:
    return {
        source.script.span(part)
        for source in flow.behind([loader])
        for part in source.script.inside(source.node)
        if isinstance(part, ast.Call) and layers.called(part) == "DataLoader"
    }


def _resize(layer: Layer, setting: str, flow: Flow, scripts: Scripts) -> Iterator[Fix]:
    size = _size_received(layer, setting)
    found = layers.definition(layer, flow, scripts)
    if size is None or not found or not found.is_sure or _builds_others(layer, found.source):
        return
    source = found.source
    span = source.script.span(source.node)
    # A name may stand for a setting, which a number in its place would switch off.
    written = argument(source.node, setting, 0) if isinstance(source.node, ast.Call) else None
    if (
        not written
        or any(isinstance(x, ast.Name) for x in ast.walk(written))
        or is_shared(span.path)
    ):
        return
    yield unsafe_fix(recipes.resize(setting, str(size)), source.script.span(written))


def _size_received(layer: Layer, setting: str) -> int | None:
    """None where the input's layout, not the layer's size, may be what is wrong."""
    shape, settings = layer.inputs[0].shape, layer.module.settings
    wanted = settings.get(setting)
    if wanted is None or len(shape) < 2 or wanted in shape[1:]:
        return None
    if setting == "in_features":
        is_misplaced = layer_sizes.rearrangement(shape, wanted, takes_channels=False)
        return shape[-1] if len(shape) <= 3 and not is_misplaced else None
    if setting == "in_channels":
        plain = len(shape) == len(settings.get("kernel_size", ())) + 2 and settings["groups"] == 1
        return shape[1] if plain else None
    return shape[1] if setting == "num_features" else shape[-1]


def _builds_others(layer: Layer, source: Source) -> bool:
    """Whether the same call may also build layers that are right as they are."""
    above = [each for each, _ in source.script.outline.ancestors(source.node)]
    scope = source.script.outline.scope(source.node)
    inner = above[: above.index(scope)]
    repeated = any(isinstance(each, REPEATING) for each in inner)
    in_block = any(each.path for each in layer.owners[1:])
    return repeated or in_block or getattr(scope, "name", "main") not in ("__init__", "main")


def _needs_float32(layer: Layer, operand: Operand) -> bool:
    return layer.module.dtype == "float32" and operand.value.dtype != "float32"


def _convert(layer: Layer, code: str, operands: list[Operand]) -> Iterator[Fix]:
    if code == "input-dtype" and _needs_float32(layer, operands[0]):
        operand, dtype = operands[0], "float32"
    elif code in ARGUMENTS and ARGUMENTS[code] < len(operands):
        operand = operands[ARGUMENTS[code]]
        dtype = "int64" if layer.module.type in TAKE_INTEGERS else "float32"
    else:
        return
    yield unsafe_fix(recipes.cast(dtype), operand.source.script.span(operand.source.node))
