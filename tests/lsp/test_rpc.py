"""A client never waits for ever, whatever it sent."""

import asyncio

import pytest
from pygls.exceptions import JsonRpcInvalidParams, JsonRpcInvalidRequest

from support.editor_session import PATIENCE, Editor

DOCUMENT = {"textDocument": {"uri": "file:///a.py"}}
START = {"position": {"line": 0, "character": 0}}


async def test_a_request_that_cannot_be_served_gets_an_error(tmp_path):
    editor = await Editor(tmp_path, "utf-16").start(dryRun=False)

    def ask(method, params):
        return asyncio.wait_for(editor.client.protocol.send_request_async(method, params), PATIENCE)

    protocol = editor.client.protocol
    protocol.get_message_type = lambda method: None  # or the client would check them itself
    for method, params in [
        ("textDocument/hover", DOCUMENT | {"position": {"line": -1, "character": 0}}),
        ("textDocument/hover", START),
        ("textDocument/codeAction", None),
        ("workspace/executeCommand", {"arguments": []}),
    ]:
        with pytest.raises(JsonRpcInvalidParams):
            await ask(method, params)
    protocol.notify("textDocument/didOpen", {})
    assert await ask("textDocument/hover", DOCUMENT | START) is None

    await ask("shutdown", None)
    with pytest.raises(JsonRpcInvalidRequest):
        await ask("textDocument/hover", DOCUMENT | START)
    protocol.notify("exit")
    assert await editor.process.wait() == 0
    await editor.stop()
