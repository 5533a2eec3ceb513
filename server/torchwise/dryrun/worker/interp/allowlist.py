"""What the program may really call. Everything else that it reaches becomes unknown.

The program never holds a real module, nor a callable that fails `allows`, so it cannot hand one
to a function that would call it. Should a container let some other object through, `admits` keeps
its attributes shut.
"""

from __future__ import annotations

import builtins
import types
from functools import cache
from typing import Any

import torch

from ..core import registry
from ..core.context import ctx
from ..core.registry import words
from ..core.sites import Site, Source
from ..core.values import Unknown
from . import calls, classes, functions, imports

BUILTINS = words(
    """bool bytes chr classmethod complex dict divmod float frozenset hex bin oct int list object
    ord property range set slice staticmethod str tuple type super enumerate zip map filter reversed
    NotImplemented Ellipsis"""
)
# Modules of the standard library, with their pure functions and classes; None admits all.
STANDARD: dict[str, frozenset[str] | None] = {
    "math": None,
    "string": words(""),
    "numbers": None,
    "collections": words("OrderedDict defaultdict deque Counter ChainMap UserDict UserList"),
    "collections.abc": None,
    "itertools": words("product permutations combinations combinations_with_replacement"),
    "re": words("compile match search fullmatch split sub findall escape Pattern Match"),
    "enum": words("Enum IntEnum StrEnum Flag IntFlag auto unique EnumMeta EnumType"),
    "abc": words("ABC ABCMeta"),
    "types": words("SimpleNamespace"),
    "contextlib": words("nullcontext suppress"),
    "bisect": words("bisect bisect_left bisect_right"),
}
TORCH_PACKAGES = (
    "torch.nn.modules.", "torch.nn.functional", "torch._C._nn", "torch.nn.utils.rnn",
    "torch.functional", "torch.optim.", "torch.distributions.", "torch._C._fft",
    "torch._C._linalg", "torch._C._special",
)  # fmt: skip
TORCH_CLASSES = (
    torch.Tensor, torch.nn.Parameter, torch.Size, torch.device, torch.dtype, torch.finfo,
    torch.iinfo, torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel,
)  # fmt: skip
TORCH_REFUSED = words(
    """from_file frombuffer set_multithreading_enabled register_module_forward_hook
    register_module_forward_pre_hook register_module_backward_hook
    register_module_full_backward_hook
    register_module_full_backward_pre_hook register_module_buffer_registration_hook
    register_module_module_registration_hook register_module_parameter_registration_hook
    register_optimizer_step_pre_hook register_optimizer_step_post_hook register_kl"""
)
REFUSED_METHODS = words(
    """storage untyped_storage data_ptr map_ map2_ apply_ mro set_default_validate_args
    as_subclass register _make_subclass _typed_storage"""
)
SPECIAL_NAMES = words(
    """__init__ __new__ __name__ __qualname__ __class__ __dict__ __doc__ __call__ __len__ __iter__
    __next__ __getitem__ __setitem__ __delitem__ __contains__ __enter__ __exit__ __getattr__
    __setattr__ __delattr__ __version__ __file__ __all__ __members__ __bool__ __init_subclass__
    __post_init__ __add__ __mul__ __truediv__ __rtruediv__ __eq__"""
)
NEVER_HELD = (types.FrameType, types.CodeType, types.TracebackType, types.CellType, Site, Source)
# Beside the standard library's values: objects whose attributes the program may use.
OBJECTS = (
    *TORCH_CLASSES, torch.nn.Module, registry.OverlayObject, BaseException, tuple, list, dict, int,
)  # fmt: skip
OBJECT_MODULES = words("builtins dataclasses")
UNBOUND = (types.FunctionType, types.MethodDescriptorType, types.WrapperDescriptorType)
OUR_PACKAGE = __name__.rsplit(".", 2)[0]


def builtin(name: str) -> Any:
    modelled = registry.by_name.get("builtins." + name)
    if modelled is not None:
        return modelled
    value = getattr(builtins, name, None)
    if name in BUILTINS or (isinstance(value, type) and issubclass(value, BaseException)):
        return value
    unknown = ctx.unknown_because("name", name=name)
    unknown.name = name
    return unknown


def is_ours(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith(OUR_PACKAGE + ".")


def is_torch(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).partition(".")[0] == "torch"


def allows(value: Any) -> bool:
    """Whether this real function or class may be called."""
    owner = getattr(value, "__objclass__", None)
    name = str(getattr(value, "__name__", ""))
    if owner is not None:  # an unbound method of a built-in class
        admitted = issubclass(torch.Tensor, owner) or allows(owner)
        return admitted and owner is not type and is_open_name(name)
    module = str(getattr(value, "__module__", ""))
    if module == "builtins":
        return getattr(builtins, name, None) is value and builtin(name) is value
    if module.partition(".")[0] == "torch":
        if name in TORCH_REFUSED or (name.startswith("_") and not _is_method_or_class(value)):
            return False
        is_operator = getattr(torch._C._VariableFunctions, name, None) is value
        is_listed = any(value is each for each in TORCH_CLASSES) or value in registry.constructors
        return is_operator or is_listed or (module + ".").startswith(TORCH_PACKAGES)
    names = STANDARD.get(module.lstrip("_"), frozenset())
    if names is None:
        return True
    return name in names or str(getattr(value, "__qualname__", "")).partition(".")[0] in names


def admits(kind: type) -> bool:
    """Whether the program may use the attributes of this class and of its objects."""
    if issubclass(kind, OBJECTS) or classes.is_interpreted(kind):
        return True
    module = str(kind.__module__)
    if module in OBJECT_MODULES or module.lstrip("_") in STANDARD:
        return not issubclass(kind, (types.ModuleType, *NEVER_HELD))
    is_dtype = any(base.__name__ == "dtype" for base in kind.__mro__)  # NumPy may be absent
    return is_dtype or (module + ".").startswith(TORCH_PACKAGES)


def opens_private_names(owner: type) -> bool:
    """Subclasses of torch's layers use their helpers. Those of `Enum` or `Tensor` reach far."""
    return classes.is_interpreted(owner) or f"{owner.__module__}.".startswith(TORCH_PACKAGES)


def _is_method_or_class(value: Any) -> bool:
    return isinstance(value, type) or "." in getattr(value, "__qualname__", "")


def is_open_name(name: str) -> bool:
    if name.startswith("__") and name.endswith("__"):
        return name in SPECIAL_NAMES
    return name not in REFUSED_METHODS and not name.startswith(("gi_", "cr_", "_torchwise"))


def vetted(value: Any, name: str = "") -> Any:
    """`value` if the program may hold it, its model if there is one, and otherwise unknown."""
    if isinstance(value, types.ModuleType):
        return imports.library(value.__name__)
    if isinstance(value, NEVER_HELD):
        return Unknown()
    if not callable(value) or _is_the_programs(value):
        return value
    modelled = registry.by_identity.get(id(value))
    if modelled is not None:
        return modelled
    if isinstance(value, (torch.nn.Module, torch.distributions.Transform)) or allows(value):
        return _through_interpreter(value) if is_unbound(value) else value
    unknown = ctx.unknown_because("not-followed", name=name or str(getattr(value, "__name__", "")))
    unknown.name = name
    return unknown


def all_vetted(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The arguments with which real code calls the program back."""
    return [vetted(each) for each in args], {name: vetted(each) for name, each in kwargs.items()}


def is_unbound(value: Any) -> bool:
    """Whether it is a method as read from its class, such as `object.__setattr__`."""
    path = value.__qualname__ if isinstance(value, UNBOUND) else ""
    return "." in path and "<locals>" not in path


@cache
def _through_interpreter(method: Any) -> Any:
    """Real code that is handed the method must not call it on a receiver of any kind."""
    return calls.Wrapper(method, calls.perform)


def _is_the_programs(value: Any) -> bool:
    if isinstance(value, types.MethodType):
        value = value.__func__
    ours = (
        functions.Function,
        calls.Wrapper,
        calls.Method,
        registry.Overlay,
        registry.OverlayObject,
    )
    if isinstance(value, (*ours, Unknown, staticmethod)):
        return True
    kind = value if isinstance(value, type) else type(value)
    return classes.is_interpreted(kind) or issubclass(kind, registry.OverlayObject)
