"""Where a tensor's numbers come from, and where a variable's value goes."""

from __future__ import annotations

import ast

from ...core.registry import words
from ...core.sites import Site
from ...core.syntax import last_name
from ...core.tensor_info import TensorInfo
from ...tensors import names

KEEPS_ORDER = words("contiguous clone float double half to type type_as cpu cuda restated")


REARRANGES = KEEPS_ORDER | names.VIEWS | {"Flatten"}


def maker(facts: TensorInfo, through: frozenset[str] = REARRANGES) -> TensorInfo:
    """The operation that computed these numbers."""
    while facts.name in through and facts.parents:
        facts = facts.parents[0]
    return facts


def is_fixed(facts: TensorInfo) -> bool:
    """It holds the same numbers in each round of the loops around it."""
    return not maker(facts, KEEPS_ORDER).in_loop


def reads(region: Site, variable: str) -> list[Site]:
    """The places in `region` that read a name, or an attribute such as `self.best`."""
    nodes = (x for x in ast.walk(region.node) if isinstance(x, (ast.Name, ast.Attribute)))
    alike = (x for x in nodes if isinstance(x.ctx, ast.Load) and variable.endswith(last_name(x)))
    return [region.at(each) for each in alike if ast.unparse(each) == variable]
