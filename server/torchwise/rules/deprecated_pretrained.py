"""torchvision's `pretrained=`, which `weights=` replaced in 0.13."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from torchwise.model import Fix
from torchwise.rules.kit import File, Flag, argument, constant, hint, on_word, phrase, unsafe
from torchwise.rules.kit.guards import is_guarded

# What `pretrained=True` loaded, which is often not today's default.
_WEIGHTS = {
    r"detection\.(fasterrcnn|maskrcnn|retinanet|fcos|ssd)\w+": "COCO_V1",
    r"segmentation\.\w+": "COCO_WITH_VOC_LABELS_V1",
    r"video\.\w+": "KINETICS400_V1",
    r"(\w+\.)?(?!regnet_y_128gf|vit_h_14)(alexnet|convnext|densenet|efficientnet|googlenet|inception"
    r"|maxvit|mnasnet|mobilenet|regnet|resne|wide_resnet|shufflenet|squeezenet|swin|vgg|vit)\w*": (
        "IMAGENET1K_V1"
    ),
}
_PACKAGE = "torchvision.models."


@on_word("deprecated-pretrained", {"pretrained"}, when={"torchvision"})
def check(file: File, node: ast.AST) -> Iterator[Flag]:
    call = file.parent(node)
    if not (isinstance(node, ast.keyword) and isinstance(call, ast.Call)):
        return
    name = file.meaning(call.func)
    if name.startswith(_PACKAGE) and file.versions.has((1, 12)) and not is_guarded(file, call):
        model = name.removeprefix(_PACKAGE)
        yield hint(node, phrase("pretrained"), _fix(file, call, node, model))


def _fix(file: File, call: ast.Call, keyword: ast.keyword, model: str) -> Fix | None:
    known = (weights for pattern, weights in _WEIGHTS.items() if re.fullmatch(pattern, model))
    weights = None if model.startswith("quantization.") else next(known, None)
    wanted = constant(keyword.value)
    if argument(call, "weights") or call.args or (wanted and not weights):
        return None
    code = "None" if not wanted else f'"{weights}"'
    title = phrase("use", code=f"weights={code}")
    if wanted is ...:
        code += " if $0 else None"
    edits = (
        file.edit("rename", keyword, name="weights"),
        file.edit("replace", keyword.value, code),
    )
    return unsafe(title, *edits)
