"""The runs of one operation. Only `core/dims.py` and the rerun machinery may tell them apart."""

import enum


class Sample(enum.Enum):
    MAIN = "the sizes that the program's tensors have"
    RESIZED = "another number for each unknown size"
    DEEPER = "those numbers, and one more leading dimension where the rank is open"
