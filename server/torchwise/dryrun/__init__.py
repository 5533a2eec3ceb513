"""The dry run: interprets a program on data-free tensors, in a worker process."""

from torchwise.dryrun.report import (
    Cancelled,
    LayerNote,
    MemoryNote,
    ModelNote,
    Report,
    Request,
    TensorNote,
    TorchInfo,
    Unavailable,
)
from torchwise.dryrun.runner import DryRunner
from torchwise.dryrun.verify import Entries, Verifier, verify_fixes

__all__ = [
    "Cancelled",
    "DryRunner",
    "Entries",
    "LayerNote",
    "MemoryNote",
    "ModelNote",
    "Report",
    "Request",
    "TensorNote",
    "TorchInfo",
    "Unavailable",
    "Verifier",
    "verify_fixes",
]
