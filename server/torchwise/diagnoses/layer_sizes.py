"""A layer that receives another size than it was built for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

# For each problem: the layer's first parameter, which must equal a dimension of its input.
SETTINGS = {
    "linear-input-size": "in_features",
    "conv-input-channels": "in_channels",
    "norm-feature-size": "num_features",
    "rnn-input-size": "input_size",
}


def rearrangement(
    shape: Sequence[int], wanted: int, takes_channels: bool
) -> Literal["flatten", "transpose", "channels-first"] | None:
    """What would bring `wanted` into its place, if the input's layout may be all that is wrong."""
    if len(shape) < 3:
        return None
    if not takes_channels and math.prod(shape[1:]) == wanted:
        return "flatten"
    if len(shape) == 3 and shape[2 if takes_channels else 1] == wanted:
        return "transpose"
    return "channels-first" if takes_channels and shape[-1] == wanted else None
