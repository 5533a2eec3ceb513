"""What comes first in a log with several failures, and what is not claimed at all."""

import pytest

from torchwise.explain import Scanner, explain_text

WARNING = "train.py:7: UserWarning: The given NumPy array is not writable\n  x = from_numpy(a)\n"
PLUGIN = 'Setting up PyTorch plugin "warp_plugin"... '
LAUNCHER = """\
Traceback (most recent call last):
  File "/opt/conda/bin/torchrun", line 8, in <module>
    sys.exit(main())
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
"""


def crash(message, source="step()", path="train.py"):
    frame = f'  File "{path}", line 3, in run\n    {source}\n'
    return f"Traceback (most recent call last):\n{frame}{message}\n"


def explained(text):
    return explain_text(text, language="en")


def codes(text):
    return [each.code for each in explained(text).explanations]


@pytest.mark.parametrize("assertion_first", [True, False])
def test_a_kernels_assertion_outranks_the_error_that_it_causes(assertion_first):
    parts = [
        "Loss.cu:250: nll: thread: [1,0,0] Assertion `t >= 0 && t < n_classes` failed.\n",
        crash("RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"),
    ]
    (told,) = explained("".join(parts if assertion_first else parts[::-1])).explanations
    assert (told.code, told.location.line) == ("target-class-range", 3)
    assert "CUDNN_STATUS_EXECUTION_FAILED" in told.cause


@pytest.mark.parametrize("prefix", ["", "[rank1]: "])
def test_a_kernels_assertion_takes_its_line_from_a_traceback_that_is_cut_off(prefix):
    assertion = "Loss.cu:250: nll: thread: [1,0,0] Assertion `t >= 0 && t < n_classes` failed.\n"
    cut = "".join(prefix + line for line in crash("").splitlines(keepends=True))
    (told,) = explained(assertion + cut).explanations
    assert (told.code, told.location.line) == ("target-class-range", 3)


@pytest.mark.parametrize("after", ["", "\n\n", "\n```\n", "\n^C"])
def test_a_log_that_stops_at_a_build_points_to_its_lock(after):
    (told,) = explained("Training...\n" + PLUGIN + after).explanations
    assert (told.code, told.severity) == ("stale-build-lock", "warning")
    assert "`warp_plugin`" in told.cause


@pytest.mark.parametrize(
    "after", ["Done.\n", "\nDone.\n", "\n\ntick 0\n", "\n" + crash("KeyError: 1")]
)
def test_a_build_that_the_log_goes_past_is_no_hang(after):
    outcome = explained(PLUGIN + after)
    assert outcome.explanations == outcome.unrelated == []


def test_a_pause_in_live_output_is_no_hang():
    scanner = Scanner()
    assert scanner.feed(PLUGIN) + scanner.flush() == []


def test_a_ranks_traceback_outranks_the_launchers():
    assert codes(crash("IndexError: Target 9 is out of bounds.") + LAUNCHER) == [
        "target-class-range"
    ]


def test_the_launcher_does_not_explain_a_ranks_unknown_error():
    outcome = explained(crash("KeyError: 'lr'") + LAUNCHER)
    assert (outcome.explanations, outcome.unrecognised.message) == ([], "KeyError: 'lr'")


def test_a_lost_peer_does_not_explain_a_ranks_unknown_error():
    assert (
        codes(
            crash("KeyError: 'lr'")
            + crash("RuntimeError: gloo: Connection closed by peer [10.0.0.2]:5")
        )
        == []
    )


def test_the_first_of_a_chain_is_the_root():
    text = crash("RuntimeError: CUDA out of memory.")
    text += "\nDuring handling of the above exception, another exception occurred:\n\n"
    text += crash("RuntimeError: stack expects a non-empty TensorList")
    assert codes(text) == ["cuda-out-of-memory", "cat-empty-list"]


@pytest.mark.parametrize(
    ("between", "line"), [("During handling of the above exception, another", 3), ("", None)]
)
def test_a_root_inside_a_library_takes_its_line_only_from_its_own_chain(between, line):
    inner = crash("RuntimeError: CUDA out of memory.", path="/e/site-packages/torch/nn/a.py")
    text = f"{inner}\n{between}\n\n" + crash("IndexError: index out of range in self")
    root = explained(text).explanations[0]
    assert (root.code, root.location and root.location.line) == ("cuda-out-of-memory", line)


def test_anomaly_detection_points_at_the_forward_line():
    forward = "UserWarning: Error detected in MulBackward0. "
    forward += "Traceback of forward call that caused the error:\n"
    forward += '  File "net.py", line 8, in forward\n    y = a * b\n'
    error = "RuntimeError: one of the variables needed for gradient computation has been modified"
    assert explained(forward + crash(error)).explanations[0].location.path == "net.py"


def test_a_repeated_warning_is_counted_and_follows_the_error():
    text = "".join(f"step {n}\n{WARNING}" for n in range(500)) + crash(
        "IndexError: index out of range in self"
    )
    error, warning = explained(text).explanations
    assert (error.code, warning.count, warning.severity) == (
        "embedding-index-range",
        500,
        "warning",
    )
    assert warning.location.source == "x = from_numpy(a)"


def test_a_repeated_warning_is_read_afresh_inside_a_traceback():
    text = WARNING * 3 + crash(f"{WARNING}IndexError: index out of range in self") + f"\n{WARNING}"
    error, warning = explained(text).explanations
    assert (error.location.line, warning.count) == (3, 5)


def test_a_warning_raised_as_an_error_has_its_frame():
    (told,) = explained(crash("UserWarning: The given NumPy array is not writable")).explanations
    assert (told.code, told.location.line) == ("array-not-writable", 3)


def test_a_warning_does_not_explain_an_unknown_crash():
    outcome = explained(WARNING + crash("KeyError: 'lr'"))
    assert outcome.explanations == []
    assert [each.code for each in outcome.unrelated] == ["array-not-writable"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "epoch 3: loss 0.2\nTraining finished",
        crash("IndexError: index 5 is out of bounds for axis 0 with size 5"),
        crash("ValueError: cannot reshape array of size 10 into shape (3,4)"),
        crash("ValueError: operands could not be broadcast together with shapes (3,) (4,)"),
        crash("ValueError: too many values to unpack (expected 2)", "name, age = line.split()"),
        crash("EOFError: Ran out of input", "pickle.load(file)"),
        crash("FileNotFoundError: [Errno 2] No such file or directory: 'a.csv'", "open(path)"),
        crash("AttributeError: 'NoneType' object has no attribute 'data'", "reply.data"),
        crash("AttributeError: 'Tensor' object has no attribute 'numpy'", "tf.exp(x).numpy()"),
        crash("ValueError: margin must be positive", "raise ValueError(text)"),
        crash("RuntimeError: bad size", "raise RuntimeError(text)").replace("run\n", "forward\n"),
        crash("AttributeError: 'LSTM' object has no attribute 'outbound_nodes'"),
        "old.py:3: DeprecationWarning: `np.product` is deprecated as of NumPy 1.25.0",
        crash("RuntimeError: dictionary changed size during iteration"),
        crash("RuntimeError: CUDA error: out of memory", path="/e/site-packages/paddle/base.py"),
    ],
)
def test_no_cause_is_invented(text):
    assert codes(text) == []


def test_the_search_link_leaves_out_paths():
    message = r"OSError: cannot parse '/home/ann/my secret/a.cfg' from /srv/x/b or C:\Users\ann b\c"
    unknown = explained(crash(message)).unrecognised
    assert (unknown.location.path, unknown.message) == ("train.py", message)
    assert unknown.search_link.endswith("?q=OSError%3A+cannot+parse+from")
