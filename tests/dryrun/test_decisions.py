"""An unknown condition is decided by its place and its subjects, not by how it is spelt."""

# An early return is not taken in the first pass; any other unknown condition holds.
WIDTH = """
def width(options):
    if options.get("wide"):
        return 8
    return 4
"""
MAIN = """
import pickle, sizes
first, {name} = pickle.loads(b"")
a = torch.zeros(sizes.width({given}))
b = torch.zeros(8 if {name}.get("wide") else 4)
"""


def shapes(project, name, given):
    found = project.shapes(MAIN.format(name=name, given=given), {"sizes.py": WIDTH})
    return found["a"], found["b"]


def test_the_same_words_about_another_object_are_another_question(project):
    assert shapes(project, "options", given="first") == ("[4]", "[8]")


def test_other_words_about_the_same_object_are_the_same_question(project):
    assert shapes(project, "settings", given="settings") == ("[4]", "[4]")
