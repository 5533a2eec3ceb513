"""The encoding of a file that does not declare one."""

from __future__ import annotations

# What our users' shells and editors write. Among all encodings, short GBK would pass for Big5.
_CANDIDATES = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030"]


def detect(data: bytes, *also: str) -> str:
    from charset_normalizer import from_bytes  # here, since most commands read no such file

    best = from_bytes(
        data, cp_isolation=[*_CANDIDATES, *also], preemptive_behaviour=False, threshold=1
    ).best()
    return best.encoding if best else "utf_8"
