"""One failure, as each tool prints it and as people paste it."""

import io
import json
import re
import textwrap

import pytest

from torchwise.explain import Scanner, explain_stream, explain_text, is_user_path

MESSAGE = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (8x300 and 200x10)"
LIBRARY = "/srv/env/lib/python3.11/site-packages/torch/nn/modules/linear.py"
PLAIN = f"""\
Traceback (most recent call last):
  File "/srv/job/train.py", line 40, in <module>
    logits = net(batch)
  File "/srv/job/net.py", line 17, in forward
    return self.head(x)
           ^^^^^^^^^^^^
  File "{LIBRARY}", line 125, in forward
    return F.linear(input, self.weight, self.bias)
{MESSAGE}
"""


def prefixed(prefix):
    return "".join(prefix.format(n) + line for n, line in enumerate(PLAIN.splitlines(True), 10))


FORMS = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "doubled line ends": PLAIN.replace("\n", "\n\n"),
    "trailing spaces": PLAIN.replace("\n", "  \n"),
    "indented": textwrap.indent(PLAIN, "      "),
    "unindented": re.sub(r"(?m)^ +", "", PLAIN),
    "no-break spaces": PLAIN.replace(" ", "\xa0"),
    "forum": re.sub(r'"(.*?)"', r"“\1”", re.sub(r"(?m)^ +| <module>", "", PLAIN)),
    "html": PLAIN.replace("<", "&lt;").replace('"', "&quot;").replace("\n", "<br>"),
    "collapsed": " ".join(PLAIN.split()),
    "no line ends": PLAIN.replace("\n", ""),
    "wrapped frames": PLAIN.replace('net.py", line', 'ne\nt.py",\nline'),
    "json": json.dumps({"level": "error", "trace": PLAIN}),
    "markdown": "It fails:\n```python\n" + PLAIN + "```\nAny idea?",
    "quoted twice": prefixed("> > "),
    "torchrun": prefixed("[rank3]: "),
    "slurm": prefixed(" 2: "),
    "mpi": prefixed("[1,0]<stderr>:"),
    "ray": prefixed("\x1b[36m(Worker pid=7)\x1b[0m "),
    "compose": prefixed("web-1  | "),
    "kubernetes": prefixed("2025-01-02T03:04:{}.123456789Z "),
    "logging": prefixed("2025-01-02 03:04:{},123 - ERROR - "),
    "unknown logger": prefixed("Jan 02 03:04:{} box python[77]: "),
    "colours": PLAIN.replace("File", "\x1b[1;31mFile\x1b[0m").replace("Error", "Error\x1b[0m"),
    "colours without escapes": PLAIN.replace("Runtime", "[0;31mRuntime").replace(": m", "[0m: m"),
    "progress bar": " 10%|█  | 1/9 [00:01<00:08, 1.0it/s]\r 20%|██ | 2/9 [00:02<00:07]" + PLAIN,
    "narrow terminal": PLAIN.replace("cannot be", "can\nnot be"),
    "windows": PLAIN.replace("/srv/job/", "D:\\我的 项目\\").replace(
        LIBRARY, r"C:\Python311\Lib\site-packages\torch\nn\modules\linear.py"
    ),
    "exception group": "  + Exception Group Traceback (most recent call last):\n"
    '  |   File "/srv/job/train.py", line 50, in <module>\n'
    "  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)\n"
    "  +-+---------------- 1 ----------------\n" + prefixed("    | "),
    "worker": 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n'
    "    net(x)\nRuntimeError: Caught RuntimeError in replica 0 on device 0.\nOriginal " + PLAIN,
    "ipython": f"""\
RuntimeError                              Traceback (most recent call last)
Cell In[4], line 1
----> 1 net(batch)

File /srv/job/net.py:17, in Net.forward(self, x)
     15 try: x = x.flatten(1)
     16 except ValueError: pass
---> 17 return self.head(x)

File {LIBRARY}:125, in Linear.forward(self, input)
--> 125     return F.linear(input, self.weight, self.bias)

{MESSAGE}""",
    "old ipython": f"""\
<ipython-input-4-0123456789ab> in <module>()
----> 1 net(batch)

/srv/job/net.py in forward(self, x)
---> 17         return self.head(x)

{LIBRARY} in forward(self, input)
--> 125     return F.linear(input, self.weight, self.bias)

{MESSAGE}""",
    "rich": f"""\
╭──────────── Traceback (most recent call last) ────────────╮
│ /srv/job/net.py:17 in forward                             │
│ ❱ 17 │   │   return self.head(x)                          │
│ /srv/env/lib/python3.11/site-packages/torch/nn/modules/li │
│ near.py:125 in forward                                    │
│ ❱ 125 │   │   return F.linear(input, self.weight)         │
╰───────────────────────────────────────────────────────────╯
{MESSAGE}""",
    "pytest": f"""\
_________________________ test_net _________________________
    def test_net():
>       net(batch)

test_net.py:5:
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _
    def forward(self, x):
        '''Raises:
            ValueError: if x is empty
        '''
>       return self.head(x)
E       {MESSAGE}

net.py:17: RuntimeError""",
    "debugger": f"""\
Exception has occurred: RuntimeError
{MESSAGE.partition(": ")[2]}
  File "/srv/job/net.py", line 17, in forward
    return self.head(x)
  File "/srv/job/train.py", line 40, in <module>
    logits = net(batch)
{MESSAGE}""",
}
FORMS["short pytest"] = f"""\
_________________________ test_net _________________________
test_net.py:5: in test_net
    net(batch)
net.py:17: in forward
    return self.head(x)
{LIBRARY}:125: in forward
    return F.linear(input, self.weight, self.bias)
E   {MESSAGE}
=================== short test summary info ==================="""
FORMS["ipython 8.0"] = FORMS["ipython"].replace("Cell In[4], line 1", "Input In [4], in <module>")
FORMS["bold"] = re.sub(r"(?m)(return self.*|Runtime.*)", r"**\1**", PLAIN)
FORMS |= {
    f"{name}, collapsed": " ".join(FORMS[name].split())
    for name in ("ipython", "ipython 8.0", "old ipython", "pytest", "short pytest", "debugger")
}
FORMS["ipython, quoted"] = textwrap.indent(FORMS["ipython"], "> ")


def assert_is_the_failure(outcome):
    (told,) = outcome.explanations
    assert told.code == "linear-input-size"
    assert "takes 200 features and got 300" in told.cause
    assert (told.location.path[-6:], told.location.line) == ("net.py", 17)
    assert told.location.source.startswith("return self.head(x)")
    assert not any("site-packages" in frame.path for frame in told.frames)


@pytest.mark.parametrize("form", FORMS)
def test_form(form):
    assert_is_the_failure(explain_text(FORMS[form], language="en"))


@pytest.mark.parametrize("form", ["plain", "torchrun", "logging"])
def test_lines_broken_at_any_column(form):
    text = FORMS[form].replace("/srv/job/", "/srv/job/" + "deep/" * 20)
    for width in range(50, 160):
        rows = re.findall(f".{{1,{width}}}", text)
        (told,) = explain_text("\n".join(rows), language="en").explanations
        assert "takes 200 features and got 300" in told.cause, width
        assert (told.location.path[-11:], told.location.line) == ("deep/net.py", 17), width


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gbk"]
)
def test_encoding(encoding):
    outcome = explain_stream(io.BytesIO(FORMS["windows"].encode(encoding)), language="en")
    assert_is_the_failure(outcome)
    assert outcome.explanations[0].location.path == "D:\\我的 项目\\net.py"


def test_programs_that_share_a_log_have_their_own_encodings():
    data = "轮次 1: 100%|███|\n".encode() * 9000 + FORMS["windows"].encode("gbk")
    (told,) = explain_stream(io.BytesIO(data), language="en").explanations
    assert told.location.path == "D:\\我的 项目\\net.py"


def test_curly_quotes_in_a_western_code_page():
    assert_is_the_failure(
        explain_stream(io.BytesIO(FORMS["forum"].encode("cp1252")), language="en")
    )


@pytest.mark.parametrize("form", ["crlf", "colours", "torchrun"])
@pytest.mark.parametrize("size", [1, 7, 50])
def test_the_size_of_the_pieces_does_not_matter(form, size):
    text, whole, pieces = FORMS[form], Scanner(), Scanner()
    found = [x for start in range(0, len(text), size) for x in pieces.feed(text[start:][:size])]
    assert found + pieces.flush() == whole.feed(text) + whole.flush() != []


@pytest.mark.parametrize("labels", [("[rank0]: ", "[rank1]: "), ("", "")])
def test_interleaved_ranks(labels):
    text = "".join(label + line for line in PLAIN.splitlines(True) for label in labels)
    assert_is_the_failure(explain_text(text, language="en"))


@pytest.mark.parametrize("end", ["`", '"', "\n`"])
def test_a_closing_quote_is_no_part_of_a_bare_error(end):
    path = LIBRARY.replace("linear", "module")
    log = f'File "{path}", line 9, in forward\n  raise NotImplementedError\nNotImplementedError'
    (told,) = explain_text(log + end, language="en").explanations
    assert told.code == "unimplemented-forward"


@pytest.mark.parametrize(
    "cell",
    [
        "c:\\nb.ipynb Cell 12 line 5\n----> 5 net(batch)",
        "/a/nb.ipynb Cell 7' in <cell line: 5>()\n----> [5](vscode-notebook-cell:/a) net(batch)",
        "/a/nb.ipynb 单元格 2 in <module>\n----> <a href='cell:/a'>5</a> net(batch)",
    ],
)
def test_a_cell_of_a_notebook_in_vs_code(cell):
    location = explain_text(f"{cell}\n{MESSAGE}", language="en").explanations[0].location
    assert (location.line, location.source) == (5, "net(batch)")


def test_a_message_above_its_frames():
    text = f"{MESSAGE}\n\nThe trace is\n" + PLAIN.replace(MESSAGE, "")
    assert explain_text(text, language="en").explanations[0].location.line == 17


def test_a_log_cut_after_the_line_that_raises():
    log = PLAIN.partition("    return F.linear")[0] + f'    raise RuntimeError("{MESSAGE[14:]}")'
    assert_is_the_failure(explain_text(log, language="en"))


def test_faulthandler_lists_the_innermost_frame_first():
    scanner = Scanner()
    (failure,) = (
        scanner.feed(
            "Fatal Python error: Segmentation fault\n\n"
            "Thread 0x01 (most recent call first):\n"
            '  File "/usr/lib/python3.11/threading.py", line 320 in wait\n\n'
            "Current thread 0x02 (most recent call first):\n"
            '  File "net.py", line 17 in forward\n'
            '  File "train.py", line 40 in <module>\n'
        )
        + scanner.flush()
    )
    assert failure.message.startswith("Fatal Python error: Segmentation fault")
    assert [frame.path for frame in failure.frames] == ["train.py", "net.py"]


@pytest.mark.parametrize(
    "message",
    [
        "mat1 and mat2 shapes cannot be multiplied (8x300 and 200x10)",
        "请问 RuntimeError：mat1 and mat2 shapes cannot be multiplied 怎么解决？",
        "RuntimeError: mat1 and mat2 shapes can",
        "FAILED test_net.py::test_net - RuntimeError: mat1 and mat2 shapes cannot b...",
    ],
)
def test_message_alone_or_cut_short(message):
    assert explain_text(message, language="en").explanations[0].code == "linear-input-size"


def test_a_paste_may_start_at_a_source_line():
    text = "    n, c, h, w = x.size()\nValueError: not enough values to unpack (expected 4, got 3)"
    (told,) = explain_text(text, language="en").explanations
    assert (told.code, told.location) == ("unpack-count", None)


@pytest.mark.parametrize(
    ("path", "is_users"),
    [
        ("train.py", True),
        ("/home/me/rcnn/lib/model/rpn.py", True),
        ("/home/me/torch/train.py", True),
        (r"D:\pythonProject\lib\datasets\voc.py", True),
        ("<ipython-input-3-abcdef>", True),
        ("/tmp/ipykernel_12/345.py", True),
        ("/usr/lib/python3.8/runpy.py", False),
        (r"C:\Anaconda3\envs\dl\lib\multiprocessing\spawn.py", False),
        ("/src/pytorch/torch/nn/functional.py", False),
        ("/opt/conda/bin/torchrun", False),
        ("<frozen importlib._bootstrap>", False),
    ],
)
def test_whose_frame(path, is_users):
    assert is_user_path(path) == is_users
