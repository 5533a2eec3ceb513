"""The script's arguments. One that is missing takes its default, or else is unknown."""

from __future__ import annotations

import argparse
import types
from typing import Any, NoReturn

from ...core.context import ctx
from ...core.registry import OverlayObject, provide, provides
from ...core.values import Deferred, Unknown, first_unknown, traced_int
from ...interp import attributes, branches, calls

MAX_CHOICES = 12
ACTIONS = ("store", "store_true", "store_false", "store_const", "append", "count", "extend")


def _argv() -> list[Any]:
    given = [ctx.request.entry, *ctx.request.args]
    return given if ctx.request.args else ctx.mark_incomplete([Unknown("str")])


provide("sys.argv", Deferred(_argv))
provide("argparse.Namespace", types.SimpleNamespace)
provide("argparse.SUPPRESS", argparse.SUPPRESS)
provide("argparse.REMAINDER", argparse.REMAINDER)
provide("argparse.BooleanOptionalAction", "boolean-optional")


class _Refused(Exception):
    pass


class _Quiet(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _Refused


@provides("argparse.ArgumentParser", "configargparse.ArgumentParser")
class Parser(OverlayObject):
    """Real argparse splits the words; defaults and conversions stay the program's own values."""

    def __init__(self, *args: Any, parents: Any = (), **kwargs: Any) -> None:
        self._options: list[tuple[tuple[Any, ...], dict[str, Any]]] = []
        self._defaults: dict[str, Any] = {}
        self._commands: dict[str, Parser] = {}
        self._command_name: Any = None
        self._is_open = False
        for parent in parents:
            self._options += parent._options
            self._defaults.update(parent._defaults)

    def add_argument(self, *names: Any, **options: Any) -> None:
        if first_unknown(names) is not None or ctx.call.more_args or ctx.call.more_kwargs:
            self._is_open = True
        else:
            self._options.append((names, options))

    def add_argument_group(self, *args: Any, **kwargs: Any) -> Parser:
        return self

    add_mutually_exclusive_group = add_argument_group

    def add_subparsers(self, dest: Any = None, **kwargs: Any) -> Parser:
        self._command_name = dest
        return self

    def add_parser(self, name: str, **kwargs: Any) -> Parser:
        self._commands[name] = Parser(**kwargs)
        return self._commands[name]

    def set_defaults(self, **defaults: Any) -> None:
        self._defaults.update(defaults)
        if ctx.call.more_kwargs:
            ctx.mark_escaped(self)

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        if ctx.has_escaped(self):
            return ctx.unknown_because("argument", name="parse_args")
        words = list(ctx.request.args) if args is None else args
        if (
            not isinstance(words, (list, tuple))
            or ctx.is_incomplete(words)
            or first_unknown(words) is not None
        ):
            words = list(ctx.request.args)
        is_given = namespace is not None and attributes.is_writable(namespace)
        result = namespace if is_given else types.SimpleNamespace()
        self._fill(vars(result), list(words))
        return result

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        return self.parse_args(args, namespace), []

    def _fill(self, values: dict[str, Any], words: list[str]) -> None:
        real = _Quiet(add_help=False, conflict_handler="resolve")
        known: dict[str, Any] = {}
        for names, options in self._options:
            try:
                action = real.add_argument(*names, **_for_real_parser(names, options))
            except (TypeError, ValueError, IndexError, AttributeError):  # not the name of an option
                self._is_open = True
            else:
                known.setdefault(action.dest, (names, options))
        try:
            found, rest = real.parse_known_args(words)
        except _Refused:
            found, rest = real.parse_known_args([])
        for name, (names, options) in known.items():
            if getattr(found, name, None) is not None:
                values[name] = _converted(getattr(found, name), options)
            elif name not in values and options.get("default") is not argparse.SUPPRESS:
                values[name] = self._defaults.get(name, _default(names, options))
        values.update({name: each for name, each in self._defaults.items() if name not in values})
        if self._commands:
            chosen = next((each for each in rest if each in self._commands), None)
            chosen = chosen or branches.pick(list(self._commands))
            if self._command_name:
                values[self._command_name] = chosen
            self._commands[chosen]._fill(values, [each for each in rest if each != chosen])
        if self._is_open:
            ctx.mark_incomplete(values)


def _for_real_parser(names: tuple[str, ...], options: dict[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {
        key: options[key] for key in ("dest", "nargs", "const") if key in options
    }
    action = options.get("action", "store")
    if isinstance(action, str) and action == "boolean-optional":
        kept["action"] = argparse.BooleanOptionalAction
    elif isinstance(action, str) and action in ACTIONS:
        kept["action"] = action
    if not names[0].startswith("-"):
        kept["nargs"] = "*" if kept.get("nargs") in ("+", "*") else "?"
    return {**kept, "default": None}


def _converted(value: Any, options: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_converted(each, options) for each in value]
    if not isinstance(value, str) or "type" not in options:
        return value
    result = calls.invoke(options["type"], value)
    if isinstance(result, int) and not isinstance(result, bool):
        result = traced_int(result, ctx.here())
        result.is_from_file = True
    return result


def _default(names: tuple[str, ...], options: dict[str, Any]) -> Any:
    action = options.get("action")
    if "default" in options:
        default = options["default"]
        return _converted(default, options) if isinstance(default, str) else default
    if isinstance(action, str) and action in ("store_true", "store_false"):
        return action == "store_false"
    is_required = options.get("required") is True or not names[0].startswith("-")
    choices = options.get("choices")
    if is_required and isinstance(choices, (list, tuple)) and 0 < len(choices) <= MAX_CHOICES:
        return branches.pick(choices)
    kind = {int: "int", float: "float"}.get(options.get("type", str)) if is_required else None
    # An option without a default may be one that every real run is given.
    unknown = ctx.unknown_because("no-argument", kind, name=names[-1])
    unknown.is_likely_none = not is_required
    unknown.likely = is_required
    is_unconverted = any(options.get("type", str) is each for each in (str, int, float))
    unknown.is_plain = is_unconverted and action is None
    return unknown
