"""An edit fits what is around it: the order of imports, and the quotes of an f-string."""

import subprocess

import pytest

from support.tools import find_python
from torchwise import fixes
from torchwise.model import Edit, Fix, Phrase
from torchwise.source.text import Document


def replaced(text, code):
    """Each `old` becomes `code`."""
    document = Document("a.py", text)
    starts = [at for at in range(len(text)) if text.startswith("old", at)]
    edits = tuple(Edit("replace", document.between(at, at + 3), code) for at in starts)
    return fixes.apply(text, fixes.changes(Fix(Phrase("t"), False, edits), lambda _: text)["a.py"])


SET = "import os\nos.environ['A'] = '1'\n"


@pytest.mark.parametrize(
    "marked",
    [
        SET + "from torch import ones  # late\n+import torch\nold, old\n",
        SET + "from common import *\n+import torch\nold\n",
        SET + "try:\n    from torch import ones\n+    import torch\nfinally:\n    pass\nold\n",
        "import os\ndef f():\n    os.putenv('A', '1')\n    from torch import ones\n"
        "+    import torch\n    old\ndef g():\n    from torch import ones\n+    import torch\n"
        "    old\n",
        "import os\nfrom torch import ones\n+import torch\nos.chdir('.')\nimport mine\nold\n",
    ],
)
def test_a_library_loads_no_earlier_than_before(marked):
    before = "".join(line for line in marked.splitlines(True) if line[0] != "+")
    after = marked.replace("\n+", "\n").replace("old", "torch.pi")
    assert replaced(before, "${torch:pi}") == after


@pytest.mark.parametrize("text", ['f"{old}"', "f'{old:>4}'", "f\"a\" f'{old}'", 'f"""{old}"""'])
def test_code_in_an_f_string_parses_in_older_pythons(text):
    after = replaced(f"print({text})", 'len("four")')
    printed = subprocess.check_output([find_python("3.10"), "-c", after], text=True)
    assert printed.strip().endswith("4")


@pytest.mark.parametrize(("text", "code"), [('f"{old=}"', "new"), ('f"{old}"', "'\\n'")])
def test_an_f_string_that_cannot_take_the_code_is_left(text, code):
    with pytest.raises(fixes.FixError):
        replaced(text, code)
