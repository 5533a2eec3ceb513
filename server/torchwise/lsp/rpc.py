"""Every request gets a response: pygls drops those that it cannot read or that come too late."""

from __future__ import annotations

from typing import Any

from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest
from pygls.protocol import LanguageServerProtocol


class AnsweringProtocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        try:
            if self._shutdown and _is_request(data):
                raise JsonRpcInvalidRequest("The server was shut down")
            return super().structure_message(data)
        except JsonRpcException as error:
            if _is_request(data):
                self._send_response(data["id"], error=error.to_response_error())
            raise


def _is_request(data: dict[str, Any]) -> bool:
    return data.keys() >= {"jsonrpc", "id", "method"}
