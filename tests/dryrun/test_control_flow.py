"""Gradient modes across generators and context managers, and conditions on what a value is."""

import pytest

from support.twins import twins

PROGRAMS = """
## a decorated generator
net = nn.Linear(3, 1)
<<@torch.inference_mode()|>>
def predictions():
    for _ in range(3):
        yield net(torch.rand(3))
for each in predictions():
    each.numpy()  # error: numpy-requires-grad
    net(torch.rand(3)).backward()
## a generator that is left inside its block
net = nn.Linear(3, 1)
def predictions():
    with torch.no_grad():
        yield from range(3)
next(predictions())
for _ in predictions():
    <<break|net(torch.rand(3)).backward()  # error: graph-cut>>
net(torch.rand(3)).backward()
## a context manager as a decorator
from contextlib import contextmanager
@contextmanager
def frozen():
    with torch.set_grad_enabled(<<False|True>>):
        yield
@frozen()
def predict():
    return nn.Linear(3, 1)(torch.rand(3)).numpy()  # error: numpy-requires-grad
predict()
nn.Linear(3, 1)(torch.rand(3)).backward()
## a class as a decorator
from contextlib import ContextDecorator
class Frozen(ContextDecorator):
    def __enter__(self):
        torch.set_grad_enabled(<<False|True>>)
    def __exit__(self, *details):
        torch.set_grad_enabled(True)
@Frozen()
def predict():
    return nn.Linear(3, 1)(torch.rand(3)).numpy()  # error: numpy-requires-grad
predict()
## a stack of contexts
from contextlib import ExitStack
with ExitStack() as stack:
    stack.enter_context(torch.no_grad())
    inside = nn.Linear(3, 1)(torch.rand(3))
outside = nn.Linear(3, 1)(torch.rand(3))
<<inside|outside>>.numpy()  # error: numpy-requires-grad
## a value or a function
import inspect
def value_of(given):
    if <<|not >>inspect.isfunction(given):
        return given()  # error: argument-type
    return given
value_of(torch.rand(3))
## a test of the type that is not followed
import types
x = torch.rand(3)
if <<isinstance(x, types.FunctionType)|True>>:
    x()  # error: argument-type
## a loop that sets itself up in its first round
import os
total = None
for name in os.listdir(os.sep):
    x = torch.rand(3)
    total = x if total is None else x.view(<<3|2>>)  # error: reshape-size
"""


@pytest.mark.parametrize("source", list(twins(PROGRAMS)))
def test_flow(expect, source):
    expect(source)


def test_unknown_input_of_a_recurrent_layer_may_be_packed(expect):
    expect("""
        output, _ = nn.GRU(2, 3)(nn.utils.rnn.pack_sequence([torch.rand(4, 2)]))
        output.batch_sizes
    """)
