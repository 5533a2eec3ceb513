"""Dicts of settings that are read by attribute: EasyDict, addict, Munch and OmegaConf."""

from __future__ import annotations

import re

from .. import api
from ..api import Call, Handler, Unknown, answers, ctx, is_unknown, iteration, overlay, spelled
from .standard import files, settings_files

OMEGACONF = "omegaconf.OmegaConf"
EXPONENT = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+")  # a float to OmegaConf, text to PyYAML
MAX_DEPTH = 20


class Settings(api.AttributeDict):
    def __setattr__(self, name: str, value: object) -> None:
        is_shared = type(self) is type(value) is Growing
        self[name] = value if is_shared else _wrapped(value, type(self), depth=1)


class Growing(Settings):
    """addict makes a missing section on its first use."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __missing__(self, name: str) -> object:
        return ctx.mark_incomplete(self).setdefault(name, Unknown())

    def update(self, *args: object, **kwargs: object) -> None:
        for other in (*args, kwargs):
            _merge_into(self, other)


class Config(Settings):
    def merge_with(self, *others: object) -> None:
        for other in others:
            _merge_into(self, other)

    def merge_with_cli(self, *_: object) -> None:
        _forget(self)

    merge_with_dotlist = merge_with_cli


def _forget(settings: object, depth: int = 0) -> None:
    """In place and at every depth, as the program may hold a section."""
    if isinstance(settings, (dict, list)) and depth <= MAX_DEPTH:
        for key in list(settings) if isinstance(settings, dict) else range(len(settings)):
            _forget(settings[key], depth + 1)
            settings[key] = Unknown()
        ctx.mark_incomplete(settings)


def _merge_into(settings: object, other: object) -> None:
    if not (isinstance(settings, dict) and isinstance(other, dict)) or ctx.is_incomplete(other):
        return _forget(settings)
    for key, value in other.items():
        old = dict.get(settings, key)
        if isinstance(old, dict) and (isinstance(value, dict) or is_unknown(value)):
            _merge_into(old, value)
        elif isinstance(old, list) and isinstance(value, list) and not ctx.is_incomplete(value):
            old[:] = [_wrapped(each, type(settings), depth=1) for each in value]
        else:
            settings[key] = _wrapped(value, type(settings))


def _wrapped(value: object, kind: type, depth: int = 0) -> object:
    ctx.spend()
    if depth > MAX_DEPTH:
        return Unknown()
    if depth and type(value) is kind is Settings:  # a section is shared, not copied
        return value
    if isinstance(value, dict):
        result = kind({key: _wrapped(each, kind, depth + 1) for key, each in value.items()})
    elif type(value) is list:
        result = [_wrapped(each, kind, depth + 1) for each in value]
    else:
        return _as_omegaconf_reads(value) if kind is Config else value
    return ctx.mark_incomplete(result) if ctx.is_incomplete(value) else result


def _as_omegaconf_reads(value: object) -> object:
    """An interpolation is resolved late, after any override, so it is not known."""
    if not isinstance(value, str):
        return value
    if "${" in value or value == "???":
        return Unknown()
    return float(value) if EXPONENT.fullmatch(value) else value


def _builder(kind: type) -> Handler:
    def build(call: Call) -> object:
        given = call.get(0)
        if is_unknown(given) or call.more_args or len(call.args) > 1:
            return Unknown(like=given)
        if kind is Config and given is not None and not isinstance(given, dict):
            return Unknown()
        entries = {} if given is None else iteration.entries(given)
        is_open = ctx.is_incomplete(entries) or call.more_kwargs
        entries.update(call.kwargs if kind is not Config else {})
        return _wrapped(ctx.mark_incomplete(entries) if is_open else entries, kind)

    return build


overlay("easydict.EasyDict", "munch.Munch", "munch.munchify")(_builder(Settings))
overlay("addict.Dict")(_builder(Growing))
overlay(f"{OMEGACONF}.create")(_builder(Config))
overlay(f"{OMEGACONF}.to_yaml")(lambda call: Unknown("str"))
overlay(f"{OMEGACONF}.to_container")(lambda call: _wrapped(call.get(0), dict))
answers(None, *spelled(OMEGACONF, "set_struct set_readonly resolve save"))


@overlay(f"{OMEGACONF}.update")
def _update(call: Call) -> None:
    settings, path, value = call.get(0, "cfg"), call.get(1, "key"), call.get(2, "value")
    keys = path.split(".") if isinstance(path, str) else [""]
    if call.get(None, "merge", True) is not True or not all(map(str.isidentifier, keys)):
        return _forget(settings)
    for key in reversed(keys):
        value = {key: value}
    if isinstance(settings, dict):
        _merge_into(settings, value)


@overlay(f"{OMEGACONF}.unsafe_merge")
def _merge_in_place(call: Call) -> object:
    for each in call.args:
        _forget(each)
    return Unknown()


@overlay(f"{OMEGACONF}.load")
def _load(call: Call) -> object:
    reading = call.redirected(None)
    reading.args, reading.kwargs = [files.File(call.get(0, "file_"))], {}
    return _wrapped(settings_files.load_settings(reading), Config)


def _merged(base: object, other: object) -> object:
    if not (isinstance(base, dict) and isinstance(other, dict)):
        return other
    if ctx.is_incomplete(base) or ctx.is_incomplete(other):
        return Unknown()
    return {**base, **{key: _merged(base.get(key), each) for key, each in other.items()}}


@overlay(f"{OMEGACONF}.merge")
def _merge(call: Call) -> object:
    if call.more_args or not all(isinstance(each, dict) for each in call.args):
        return Unknown()
    result: object = {}
    for each in call.args:
        result = _merged(result, each) if isinstance(result, dict) else result
    return _wrapped(result, Config)
