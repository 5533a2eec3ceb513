"""What a short program does on real torch, in a form that two versions of it can be compared in."""

import contextlib
import io
import textwrap
import warnings

import numpy as np
import torch

IMPORTS = """\
import collections, collections.abc
import functorch, numpy, torch, torch.utils.checkpoint
import numpy as np
import torch.nn.functional as F
from torch import nn
from torch.autograd import Variable
from torch.utils.data import DataLoader
"""


def program(source):
    return IMPORTS + textwrap.dedent(source)


def behaviour(text):
    """Its output, its variables with their gradients, and the random numbers that it used up."""
    names, printed = {"__name__": "__main__"}, io.StringIO()
    torch.manual_seed(0)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(printed):
            warnings.simplefilter("ignore")
            exec(compile(text, "main.py", "exec"), names)
            variables = {name: _plain(each) for name, each in names.items() if name[0] != "_"}
    finally:
        torch.set_default_device(None)
        torch.set_default_dtype(torch.float32)
    variables = {name: each for name, each in variables.items() if each is not None}
    return printed.getvalue(), variables, torch.rand(1).item()


def _plain(value):
    if isinstance(value, torch.Tensor):
        data = None if value.is_meta else str(value.tolist())
        gradient = _plain(value.grad) if value.is_leaf else "inner"
        return data, value.shape, value.dtype, value.device, value.requires_grad, gradient
    if isinstance(value, torch.nn.Module):
        return _plain(list(value.parameters()))
    if isinstance(value, np.ndarray):
        return value.tolist(), value.dtype
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return repr(value) if isinstance(value, int | float | str | torch.dtype) else None
