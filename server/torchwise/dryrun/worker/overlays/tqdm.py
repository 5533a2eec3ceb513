"""Progress bars hand on the items of what they wrap."""

from __future__ import annotations

from collections.abc import Iterator

from ..api import Call, OverlayObject, calls, iteration, overlay, provides, spelled
from .standard.builtin_functions import length_of


@provides(*spelled("tqdm tqdm.auto tqdm.notebook tqdm.autonotebook tqdm.rich", "tqdm"))
@provides("tqdm.tqdm_notebook", "rich.progress.track")
class ProgressBar(OverlayObject):
    def __init__(self, iterable: object = (), *args: object, **kwargs: object) -> None:
        self._iterable = iterable

    def __iter__(self) -> Iterator[object]:
        return iteration.iterate(self._iterable)

    def __len__(self) -> object:
        return length_of(self._iterable)

    def __enter__(self) -> ProgressBar:
        return self

    def _show(self, *args: object, **kwargs: object) -> None:
        return None

    __exit__ = update = close = set_description = set_postfix = set_postfix_str = write = _show


@overlay(*spelled("tqdm tqdm.auto tqdm.notebook", "trange"))
def _trange(call: Call) -> object:
    return ProgressBar(calls.invoke(range, *call.args))
