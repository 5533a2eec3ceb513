"""scikit-learn's splits, scalers and toy datasets, which feed many small programs."""

from __future__ import annotations

import math
from typing import Any

import torch

from ..core.call import Call
from ..core.context import ctx
from ..core.registry import OverlayObject, overlay, provides, spelled
from ..core.tensor_info import TensorInfo
from ..core.values import Unknown, is_int, is_unknown
from ..tensors import arrays, scalars, shapes
from ..tensors.facts import facts_of
from .settings_objects import Settings

# Samples, features, and classes where it is for classification.
TOYS = {
    "load_iris": (150, 4, 3),
    "load_wine": (178, 13, 3),
    "load_digits": (1797, 64, 10),
    "load_breast_cancer": (569, 30, 2),
    "load_diabetes": (442, 10, None),
    "fetch_california_housing": (20_640, 8, None),
}
# These come sorted by class, so that a slice of them holds only some: the size of each class.
SORTED_LABELS = {"load_iris": (50, 50, 50), "load_wine": (59, 71, 48)}
FREQUENT = 5  # a label that a random part is expected to hold so often is taken to be in it
# Options that change the form of what these functions return.
RESHAPING = ("as_frame", "n_class", "n_targets", "coef", "weights")


def _table(samples: Any, features: Any, classes: Any, call: Call) -> Any:
    is_plain = not call.more_kwargs and all(name not in call.kwargs for name in RESHAPING)
    is_sized = all(is_int(each) and 0 < each < 1 << 24 for each in (samples, features))
    if arrays.np is None or not is_plain or not is_sized:
        return Unknown()
    target = arrays.blank((samples,), "float64" if classes is None else "int64", call.name)
    if is_int(classes) and call.get(None, "shuffle", True) is True:
        target.facts.bounds = 0, classes - 1
    if call.name in SORTED_LABELS:
        labels = arrays.np.arange(classes, dtype="int64").repeat(SORTED_LABELS[call.name])
        target = arrays.Array(labels, True, call.name)
    return arrays.blank((samples, features), "float64", call.name), target


@overlay(*spelled("sklearn.datasets", " ".join(TOYS)))
def _toy(call: Call) -> Any:
    table, as_pair = _table(*TOYS[call.name], call), call.get(None, "return_X_y", False)
    if is_unknown(table) or is_unknown(as_pair) or call.args:
        return Unknown()
    return table if as_pair else ctx.mark_incomplete(Settings(data=table[0], target=table[1]))


@overlay(
    *spelled("sklearn.datasets", "make_moons make_circles make_classification make_regression")
)
def _made(call: Call) -> Any:
    usual = {"make_classification": 20, "make_regression": 100}.get(call.name)
    features = call.get(1, "n_features", usual) if usual else 2
    classes = None if call.name == "make_regression" else call.get(None, "n_classes", 2)
    is_paired = call.get(None, "return_X_y", True) is True
    return (
        _table(call.get(0, "n_samples", 100), features, classes, call) if is_paired else Unknown()
    )


def _counts(total: Any, train: Any, test: Any) -> tuple[Any, Any]:
    test = 0.25 if train is None and test is None else test
    if is_int(total) and not is_unknown(train) and not is_unknown(test):
        train = math.floor(train * total) if isinstance(train, float) else train
        test = math.ceil(test * total) if isinstance(test, float) else test
        counts = total - test if train is None else train, total - train if test is None else test
        if min(counts) > 0:
            return counts
    return Unknown("int"), Unknown("int")


def _rows(data: Any, count: Any, call: Call) -> Any:
    if isinstance(data, torch.Tensor):
        part = shapes.with_shape(data, [count, *shapes.dims_of(data)[1:]], site=call.site)
    elif isinstance(data, arrays.Array) and is_int(count):
        part = arrays.blank((count, *data.shape[1:]), data.facts.dtype, call.name, [data.facts])
    else:
        return Unknown(like=data, dtype=data.dtype if is_unknown(data) else None)
    facts_of(part).bounds = _bounds_of_part(facts_of(data), count, call)
    return part


def _bounds_of_part(whole: TensorInfo, count: Any, call: Call) -> tuple[Any, Any] | None:
    values, bounds = whole.known_value, whole.known_bounds
    if values is None or bounds is None:
        return bounds
    if call.get(None, "shuffle", True) is not True or not is_int(count):
        return None
    rarest = min(int((values == each).sum()) for each in bounds)
    return bounds if rarest * count / whole.shape[0] >= FREQUENT else None


@overlay("sklearn.model_selection.train_test_split")
def _split(call: Call) -> Any:
    if call.more_args:
        return Unknown()
    wanted = call.get(None, "train_size"), call.get(None, "test_size")
    sized = (each for each in call.args if scalars.is_data(each))
    counts = _counts(next(map(shapes.length, sized), None), *wanted)
    return [_rows(data, count, call) for data in call.args for count in counts]


@provides(*spelled("sklearn.preprocessing", "StandardScaler MinMaxScaler RobustScaler"))
class Scaler(OverlayObject):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._copies = kwargs.get("copy", True) is True

    def fit(self, *args: Any, **kwargs: Any) -> Scaler:
        return self

    def transform(self, data: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(data, arrays.Array):
            return Unknown(like=data)
        if not self._copies or kwargs.get("copy") is False:
            arrays.forget_values(data)
        dtype = data.facts.dtype if data.facts.dtype.kind == "f" else "float64"
        return arrays.blank(data.shape, dtype, "transform", [data.facts])

    fit_transform = inverse_transform = transform
