import pytest

from torchwise.source.mentions import last_mentions
from torchwise.source.text import Document


@pytest.mark.parametrize(
    ("text", "paused", "expected"),
    [
        ("def f(x):\n  x = -x\n  x = -x\n  y = 1\n  x = y", 4, {"x": 3, "y": 4}),
        ("def f(\n  x,\n  mask=None,\n):\n  y = x", 5, {"mask": 3, "x": 5, "y": 5}),
        ("x = 1\ndef f(x):\n  return x\ny = 2", 4, {"x": 1, "y": 4}),
        ("x = 1\nclass A:\n  def f():\n    y = 2", 4, {"y": 4}),
        ("x = 1\na.x['''\nx'''] = a(x=2)  # x", 3, {"x": 1, "a": 3}),
        ("for x in 输入:\n  f'{self.w.T}'", 2, {"x": 1, "输入": 1, "self": 2, "self.w": 2}),
    ],
)
def test_a_name_shows_on_its_last_line_in_the_paused_scope(text, paused, expected):
    assert last_mentions(Document("a.py", text), paused) == expected


def test_a_cell_with_magics_is_read():
    assert last_mentions(Document("", "%%time\nx = 1\n!nvidia-smi -L\n"), 3)["x"] == 2
