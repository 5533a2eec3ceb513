"""What the program may hold and call of torch and NumPy."""

from __future__ import annotations

import copy

import torch
from torch import distributions

from ..core import registry
from ..core.call import Call
from ..core.registry import words
from ..core.values import MISSING
from ..interp import packages
from . import ops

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
ADMITTED = (*TORCH_CLASSES, torch.nn.Module)
COMPLETE_MODULES = words("torch torch.nn torch.nn.functional torch.optim")
# Callable objects with state of their own, of which each pass gets a copy.
SINGLETONS = (distributions.Transform, distributions.constraint_registry.ConstraintRegistry)


def _is_in_open_module(value: object) -> bool:
    return f"{value.__module__}.".startswith(TORCH_PACKAGES)


class Torch(packages.Package):
    refused_methods = words(
        """storage untyped_storage data_ptr map_ map2_ apply_ set_default_validate_args as_subclass
        _make_subclass _typed_storage"""
    )

    def allows(self, value: object, name: str) -> bool:
        is_method_or_class = isinstance(value, type) or "." in getattr(value, "__qualname__", "")
        if name in TORCH_REFUSED or (name.startswith("_") and not is_method_or_class):
            return False
        if getattr(torch._C._VariableFunctions, name, None) is value or _is_in_open_module(value):
            return True
        return any(value is each for each in TORCH_CLASSES) or value in registry.constructors

    def allows_methods_of(self, owner: type) -> bool:
        return issubclass(torch.Tensor, owner)

    def admits(self, kind: type) -> bool:
        return issubclass(kind, ADMITTED) or _is_in_open_module(kind)

    def opens_private_names(self, owner: type) -> bool:
        """Subclasses of its layers use their helpers. Those of `Tensor` reach far."""
        return _is_in_open_module(owner)

    def has_all_names(self, module: str) -> bool:
        return module in COMPLETE_MODULES

    def constant(self, value: object) -> object:
        if isinstance(value, SINGLETONS):
            return copy.deepcopy(value)
        is_label = isinstance(value, (torch.dtype, torch.memory_format, torch.layout))
        return value if is_label else MISSING

    def needs_instance(self, method: object, name: str) -> bool:
        return method is getattr(torch.nn.Module, name, None)

    def call(self, call: Call) -> object:
        return ops.perform(call)


class NumPy(packages.Package):
    """Its functions are overlays, so only its constants and dtypes are held as they are."""

    def admits(self, kind: type) -> bool:
        return any(base.__name__ == "dtype" for base in kind.__mro__)  # NumPy may be absent


packages.register("torch", Torch())
packages.register("numpy", NumPy())
