"""Damaged and endless logs, and the shortcuts that make reading them quick."""

import io
import random
import re
import tracemalloc

import pytest

from torchwise import catalog
from torchwise.explain import Scanner, explain_stream, explain_text, index, markdown
from torchwise.explain.lines import normalised

SAMPLES = [sample for entry in catalog.problems() for sample in entry.samples]
DEBRIS = [
    *(
        "\n",
        "\r",
        "\x1b[",
        "\0",
        "\ud800",
        "{",
        "}",
        '"',
        "'",
        "(",
        "]",
        "0",
        "-1",
        "9" * 5000,
        "²",
    ),
    *("[rank1]: ", "> ", "E   ", "---> 3 ", 'File "a.py", line 1, in f\n', "a.py:3: ", "\n\n"),
    *("Traceback (most recent call last):\n", "Caught KeyError in replica 0\n", "UserWarning: "),
    *("Fatal Python error: Aborted\n", "Thread 0x1 (most recent call first):\n", "___ t ___\n"),
]


def damaged(chance):
    text = "\n".join(chance.sample(SAMPLES, 2))
    for _ in range(chance.randrange(6)):
        start = chance.randrange(len(text) + 1)
        text = text[:start] + chance.choice(DEBRIS) + text[start + chance.choice((0, 1, 30)) :]
    return re.sub(r"\d+", lambda found: chance.choice([found[0]] * 4 + ["0", "1"]), text)


def test_damaged_logs_never_crash():
    chance, explained = random.Random(5), 0
    for _ in range(1500):
        for told in explain_text(damaged(chance), language="zh").explanations:
            assert told.remedies and markdown(told, "zh")
            explained += 1
    assert explained > 1000


def test_random_bytes_explain_nothing():
    data = random.Random(5).randbytes(200_000)
    assert explain_stream(io.BytesIO(data), language="en").explanations == []


@pytest.mark.parametrize(
    "piece",
    [
        lambda n: "x" * 2000,
        lambda n: f'  File "a{n}.py", line 1, in f\n    f()\n',
        lambda n: f"[rank{n}]: Traceback (most recent call last):\n",
        lambda n: f"KeyError: {n}\n" if n == 0 else f"more text {n:x}\n",
    ],
    ids=["one line", "frames", "ranks", "one message"],
)
def test_memory_stays_flat(piece):
    scanner, sizes = Scanner(), []
    tracemalloc.start()
    try:
        for start in (0, 2500, 5000):
            for number in range(start, start + 2500):
                scanner.feed(piece(number))
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[2] - sizes[1] < 300_000


def test_a_line_that_differs_from_quiet_ones_only_in_a_number_is_still_read():
    text = "".join(f"worker failed (exitcode: -{n})\n" for n in (3, 4, 9))
    assert explain_text(text, language="en").explanations[0].code == "process-killed"


def test_the_prefilter_loses_no_match():
    texts = [normalised(sample)[-400:] for sample in SAMPLES[::3]]
    offered = [{each.pattern for each in index.candidates(text)} for text in texts]
    for entry in catalog.problems():
        for pattern in entry.all_patterns:
            for text, candidates in zip(texts, offered, strict=True):
                assert pattern in candidates or not index.compiled(pattern).search(text)


@pytest.mark.parametrize(
    ("pattern", "literals"),
    [
        (r"Size \d+ must match\.", [" must match."]),
        (r"channels? differ|(?:left|right)x", ["channel", "left", "right"]),
        (r"(?P<n>a long group)? b", [" b"]),
        (r"(?!never this text)ok", ["ok"]),
        (r"(?s)[(|]abc\x41", ["abc"]),
    ],
)
def test_required_literals(pattern, literals):
    assert index.required_literals(pattern) == literals
