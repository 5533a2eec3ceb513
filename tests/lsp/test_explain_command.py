"""Which of a selection, the last failure and the clipboard is explained."""

import pytest

from support.marking import CODE, OUT_OF_MEMORY, Terminal, marked, write_project

pytestmark = pytest.mark.asyncio(loop_scope="session")

SCRIPT = """
    import layers, losses
    losses.F.mse_loss(1, 2)
    layers.linear()
    layers.lookup()
"""


@pytest.fixture
def terminal(torchless):
    write_project(torchless.folder, {"train.py": SCRIPT})
    return Terminal(torchless, torchless.folder)


async def explained(editor, **given):
    """The source that was taken, the first code, and the other sources."""
    answer = await editor.command("explain", **given)
    assert answer["markdown"].startswith(answer["source"]["label"][:8])
    code = next((each["code"] for each in answer["explanations"]), None)
    return answer["source"]["kind"], code, [each["kind"] for each in answer["others"]]


async def test_the_newer_of_a_failure_and_a_copied_log_is_taken(torchless, terminal):
    log = OUT_OF_MEMORY + f"# {torchless.folder}"
    await terminal("touch linear; python train.py")
    taken = await explained(torchless, clipboard=log)
    assert taken == ("clipboard", "cuda-out-of-memory", ["failure"])
    assert await explained(torchless, clipboard=log, source="failure") == (
        *("failure", CODE),
        ["clipboard"],
    )
    await terminal("python train.py")
    answer = await torchless.command("explain", clipboard=log)
    assert answer["source"]["kind"] == "failure" and "train.py" in answer["source"]["label"]


async def test_a_log_that_was_copied_before_the_failure_gives_way(torchless, terminal):
    await terminal("touch linear; python train.py")
    (captured,) = await torchless.until(lambda: torchless.captures)
    log = OUT_OF_MEMORY + f"# {torchless.folder}"
    taken = await explained(torchless, clipboard=log, clipboardSince=captured.time)
    assert taken == ("failure", CODE, ["clipboard"])


async def test_a_warning_or_a_mended_error_does_not_block_the_clipboard(torchless, terminal):
    given = {"clipboard": OUT_OF_MEMORY, "clipboardSince": 0}
    await terminal("touch broadcast; python train.py")
    assert (await explained(torchless, **given))[0] == "clipboard"
    await terminal("mv broadcast lookup; python train.py")
    assert await explained(torchless, **given) == ("failure", None, ["clipboard"])
    uri = torchless.open(torchless.folder / "train.py")
    torchless.type(uri, "lookup()", "lookup(1)")
    assert (await explained(torchless, **given))[0] == "clipboard"


async def test_a_selection_wins_even_when_it_is_not_recognised(torchless, terminal):
    await terminal("touch linear; python train.py")
    taken = await explained(torchless, selection="it gets slow at night", clipboard=OUT_OF_MEMORY)
    assert taken[:2] == ("selection", None) and sorted(taken[2]) == ["clipboard", "failure"]


async def test_a_clipboard_with_no_log_or_the_same_one_is_no_choice(torchless, terminal):
    assert "no error" in (await torchless.command("explain", clipboard="hello"))["summary"]
    await terminal("touch linear; python train.py 2> log; cat log")
    for text in ("hello", (torchless.folder / "log").read_text()):
        assert await explained(torchless, clipboard=text) == ("failure", CODE, [])
    assert (await explained(torchless, clipboard='print("ValueError: no")'))[0] == "failure"


async def test_only_what_is_taken_is_marked(torchless, terminal):
    await terminal("touch linear; python train.py 2> log")
    uri, log = torchless.open(torchless.folder / "train.py"), (torchless.folder / "log").read_text()
    await explained(torchless, selection=OUT_OF_MEMORY, clipboard=log)
    assert not marked(torchless, uri)
    await explained(torchless, clipboard=log)
    await torchless.diagnostics(uri, CODE)
