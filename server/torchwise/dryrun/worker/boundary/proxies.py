"""Teaches the interpreter the proxies of a library's names and objects."""

from __future__ import annotations

from ..core.call import Call
from ..core.registry import Proxy
from ..interp.handlers import Handler, handles


@handles(Proxy)
class _ProxyHandler(Handler[Proxy]):
    has_real_attributes = False

    def attribute(self, holder: Proxy, name: str) -> object:
        return holder.attribute(name)

    def set_attribute(self, holder: Proxy, name: str, value: object) -> bool:
        holder.set_attribute(name, value)
        return True

    def call(self, callee: Proxy, call: Call) -> object:
        return callee.call(call)

    def as_base(self, value: Proxy) -> object:
        return value.as_class()

    def outdate(self, value: Proxy) -> None:
        value.outdate()

    def after_rounds(self, before: object, now: Proxy) -> object:
        if now is not before:
            now.outdate()
        return now
