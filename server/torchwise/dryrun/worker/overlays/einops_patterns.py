"""The patterns of einops: their grammar, and the sizes that they give."""

from __future__ import annotations

import re
from typing import Any

from ..core import dims
from ..core.context import say
from ..core.values import Unknown, is_int, is_unknown
from ..tensors import shapes

REST = "…"
TOKEN = re.compile(r"[()]|…|\w+|\S")
Groups = list[list[str]]  # the axes of each dimension


class Misfit(Exception):
    def __init__(self, key: str, dim: int | None = None, **values: Any) -> None:
        self.reason = say("einops." + key, **values)
        self.dim = dim  # of the input, if one is to blame


def _side(text: str, lengths: dict[str, Any]) -> Groups:
    """A number is an axis of its own, whose length goes into `lengths`."""
    groups: Groups = []
    depth = 0
    for token in TOKEN.findall(text.replace("...", REST)):
        depth += (token == "(") - (token == ")")
        if depth not in (0, 1) or not (token in "()…" or token.isidentifier() or token.isdecimal()):
            raise Misfit("malformed")
        if token == "(" or (depth == 0 and token != ")"):
            groups.append([])
        if token.isdecimal() and int(token) != 1:
            name = f"{token}#{len(lengths)}"
            lengths[name] = int(token)
            groups[-1].append(name)
        elif token == REST and depth:
            groups[-1].append(f"({REST})")
        elif token not in "()" and not token.isdecimal():
            groups[-1].append(token)
    if depth:
        raise Misfit("malformed")
    return groups


def _names(groups: Groups) -> list[str]:
    return [name.strip("()") for group in groups for name in group]


class Pattern:
    """Raises `Misfit` for a pattern that no tensor could fit."""

    def __init__(self, text: str, operation: str, lengths: dict[str, Any]) -> None:
        if text.count("->") != 1:
            raise Misfit("malformed")
        self.lengths = dict(lengths)
        self.left, self.right = (_side(each, self.lengths) for each in text.split("->"))
        left, right = _names(self.left), _names(self.right)
        for names in (left, right):
            for name in names:
                if names.count(name) > 1:
                    raise Misfit("twice", axis=name)
        dropped = [name for name in left if name not in right and operation != "reduce"]
        added = [name for name in right if name not in left and operation != "repeat"]
        for name in (*dropped, *added):
            raise Misfit("one-side", axis=name.partition("#")[0])
        for name in lengths:
            if name not in (*left, *right):
                raise Misfit("unused", axis=name)
        self.has_rest = [REST] in self.left

    @property
    def rank(self) -> int:
        """The number of dimensions that the left side names."""
        return len(self.left) - self.has_rest

    def check_lengths_given(self) -> None:
        left = _names(self.left)
        for group in self.left:
            missing = [name for name in group if name not in self.lengths]
            if len(missing) > 1:
                raise Misfit("no-length", axis=missing[-1])
        for name in _names(self.right):
            if name not in left and name not in self.lengths:
                raise Misfit("no-length", axis=name)

    def result(self, sizes: list[Any]) -> list[Any]:
        """The output's sizes for the input's. Each is an int or unknown."""
        spare = len(sizes) - self.rank
        if spare < 0 or (spare and not self.has_rest):
            raise Misfit("rank", wanted=self.rank, rank=len(sizes))
        lengths, rest, dim = dict(self.lengths), [], 0
        for group in self.left:
            if group == [REST]:
                rest, dim = sizes[dim : dim + spare], dim + spare
            else:
                _solve(group, sizes[dim], dim, lengths)
                dim += 1
        lengths[f"({REST})"] = shapes.product(rest)
        found = []
        for group in self.right:
            parts = [lengths.get(name, Unknown("int")) for name in group]
            found += rest if group == [REST] else [_product(parts)]
        return found


def _product(sizes: list[Any]) -> Any:
    return sizes[0] if len(sizes) == 1 else shapes.product(sizes)


def _solve(group: list[str], size: Any, dim: int, lengths: dict[str, Any]) -> None:
    missing = [name for name in group if name not in lengths]
    given = shapes.product([lengths[name] for name in group if name in lengths])
    is_known = is_int(size) and is_int(given) and given > 0
    if is_known and not missing and size != given:
        raise Misfit("length", dim, size=size, wanted=given)
    if is_known and size % given and len(missing) == 1:
        raise Misfit("not-divisible", dim, size=size, factor=given)
    if len(group) == 1 and (missing or is_unknown(given)):
        lengths[group[0]] = size
    elif len(missing) == 1 and is_known:
        lengths[missing[0]] = size // given
    elif len(missing) == 1:
        rest = dims.apply(lambda whole, part: max(1, int(whole // (part or 1))), size, given)
        lengths[missing[0]] = Unknown("int", dim=rest)
