"""Why the keys of a checkpoint are not those of its model.

`missing` are the model's keys that it lacks, and `unexpected` its own that the model lacks.
"""

from __future__ import annotations

import re
from collections import Counter
from itertools import product
from typing import NamedTuple

PARALLEL = "module."  # what `DataParallel` and DDP put before each key
WRAPPERS = (PARALLEL, "_orig_mod.")
MAX_CUT = 11
MAX_COMPARED = 30  # keys of each list among which a prefix is sought
_PARAMETER = re.compile(r"\.|^(?:weight|bias)|(?:token|embed|embedding|scale)$")
_WEIGHTS_ENTRY = re.compile(r"state|model|net|weight|params|module|ema|gen|student|^[GD]$", re.I)
_OTHER_ENTRY = re.compile(
    r"opt|adam|sgd|sched|scaler|amp|rng|random|arg|conf|hyper|hparam|name|type|loss|epoch", re.I
)


class Difference(NamedTuple):
    """All empty where the keys are those of another model."""

    cut: int = 0  # characters that `key[7:]` took from keys without a prefix
    saved: str = ""  # the prefix in the checkpoint
    built: str = ""  # the one that the model has in its place


def difference(missing: list[str], unexpected: list[str]) -> Difference:
    if _were_cut(missing, unexpected, len(PARALLEL)) and not _wrapper_of(missing):
        return Difference(cut=len(PARALLEL))
    saved, built = _commonest_prefixes(missing, unexpected)
    if saved == built:  # a list may be cut short, but a wrapper's name speaks for itself
        saved, built = _wrapper_of(unexpected), _wrapper_of(missing)
    if saved != built:
        return Difference(0, saved, built)
    cuts = (count for count in range(1, MAX_CUT + 1) if _were_cut(missing, unexpected, count))
    return Difference(cut=next(cuts, 0))


def _were_cut(missing: list[str], unexpected: list[str], count: int) -> bool:
    tails, found = {key[count:] for key in missing}, set(unexpected)
    return bool(tails and found) and (tails <= found or tails >= found)


def _commonest_prefixes(missing: list[str], unexpected: list[str]) -> tuple[str, str]:
    """The prefixes, in the checkpoint and in the model, without which most keys would agree."""
    pairs: Counter[tuple[str, str]] = Counter()
    for saved, built in product(unexpected[:MAX_COMPARED], missing[:MAX_COMPARED]):
        left, right = saved.split("."), built.split(".")
        if left[-1] == right[-1]:
            while left and right and left[-1] == right[-1]:
                del left[-1], right[-1]
            pairs["".join(f"{x}." for x in left), "".join(f"{x}." for x in right)] += 1
    known, wanted = set(unexpected), set(missing)

    def mended(pair: tuple[str, str]) -> int:
        saved, built = pair
        return sum(built + key[len(saved) :] in wanted for key in known if key.startswith(saved))

    best = max((pair for pair, _ in pairs.most_common(10)), key=mended, default=("", ""))
    return best if mended(best) >= 0.7 * min(len(known), len(wanted)) else ("", "")


def _wrapper_of(keys: list[str]) -> str:
    return next((x for x in WRAPPERS if keys and all(key.startswith(x) for key in keys)), "")


def likely_weight_entries(missing: list[str], unexpected: list[str]) -> list[str] | None:
    """For a checkpoint whose values are not at hand. None if its keys are those of weights."""
    # Beside `epoch`, a bare `weight` is an entry of the checkpoint and not a layer's tensor.
    has_epoch = "epoch" in unexpected and not any("." in key for key in unexpected)
    if not unexpected or (not has_epoch and any(map(_PARAMETER.search, unexpected))):
        return None
    weights = [key for key in unexpected if not _OTHER_ENTRY.search(key)]
    named = [key for key in weights if _WEIGHTS_ENTRY.search(key)]
    if not named and not missing:
        return None
    return named or (weights if len(weights) == 1 else [])


def listed(keys: list[str], most: int = 2) -> str:
    return ", ".join(f"`{key}`" for key in keys[:most]) + (", …" if len(keys) > most else "")
