import itertools

import pytest
import pytest_asyncio

from support.editor_session import Editor

_numbers = itertools.count()


@pytest_asyncio.fixture(scope="session", loop_scope="session", params=["utf-16", "utf-8"])
async def shared_editor(request, tmp_path_factory):
    """One server, and so one torch, for each position encoding."""
    editor = await Editor(tmp_path_factory.mktemp("工作 区"), request.param).start()
    yield editor
    await editor.stop()


@pytest_asyncio.fixture(loop_scope="session")
async def editor(shared_editor):
    yield shared_editor
    shared_editor.close_all()
    shared_editor.configure()
    await shared_editor.command("clearFailures")
    for seen in (shared_editor.failures, shared_editor.questions, shared_editor.client.messages):
        seen.clear()


@pytest.fixture
def folder(shared_editor):
    path = shared_editor.root / f"实验 {next(_numbers)}"
    path.mkdir()
    return path


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def shared_torchless(tmp_path_factory):
    editor = await Editor(tmp_path_factory.mktemp("运行 记录"), "utf-16").start(dryRun=False)
    editor.offers, editor.captures = [], []
    heard = {"torchwise/offer": editor.offers.append, "torchwise/captured": editor.captures.append}
    editor.client.protocol.fm.features.update(heard)
    yield editor
    await editor.stop()


@pytest_asyncio.fixture(loop_scope="session")
async def torchless(shared_torchless):
    """A server that makes no dry run, with a `folder` of its own for this test."""
    editor = shared_torchless
    editor.folder = editor.root / f"it's {next(_numbers)}"
    editor.folder.mkdir()
    yield editor
    editor.close_all()
    await editor.command("clearFailures")
    for seen in (editor.failures, editor.offers, editor.captures):
        seen.clear()
