"""Whether an unknown value is a device or a dtype, which `Tensor.to` takes in the same place."""

from __future__ import annotations

from typing import Literal, TypeVar

from ..core.values import Unknown

T = TypeVar("T")
Role = Literal["device", "dtype"]
ROLES: tuple[Role, ...] = ("device", "dtype")
PART = "role"


def note(value: T, role: Role) -> T:
    """Torch made the value as such, or takes nothing else where the program passed it."""
    if isinstance(value, Unknown):
        value.parts.setdefault(PART, role)
    return value


def of(value: Unknown) -> Role | None:
    """None where the trace does not show it."""
    shown = value.parts.get(PART) or (value.owner and value.owner[1])  # as in `batch.device`
    for role in ROLES:
        if role == shown:
            return role
    # Neither a text nor a number is a dtype.
    return "device" if value.kind in ("str", "int", "number") or value.is_plain else None
