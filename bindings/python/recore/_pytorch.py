"""Checks and notices for PyTorch, which cannot see what a library does to a tensor's memory."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def check_tensor(name: str, tensor: Any) -> None:
    """Refuses a tensor of which PyTorch expects more than its values."""
    torch = sys.modules["torch"]
    check_memory(name, tensor)
    if tensor.is_nested:
        raise TypeError(f"{name} is a nested tensor: pass the parts of {name}.unbind() one by one")
    if tensor.is_quantized:
        raise TypeError(f"{name} is quantized: pass {name}.dequantize()")
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} has layout {tensor.layout}: pass {name}.to_dense()")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"{name} requires a gradient, which recore lacks: pass {name}.detach()")
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise ValueError(
            f"{name} has a forward-mode tangent, which recore would drop: pass {name}.detach()"
        )
    if tracer := _tracer(torch):
        raise TypeError(
            f"{tracer} cannot record recore, and would leave the call out of its graph: "
            "call recore outside the trace, or use torch.compile"
        )


def check_memory(name: str, tensor: Any) -> None:
    """Refuses a wrapper or a fake tensor, which has no memory of its own."""
    torch = sys.modules["torch"]
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise TypeError(
            f"{name} is inside a transform of torch.func, which recore cannot follow: "
            "call recore outside it, with batch_axis in place of vmap"
        )
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(
            f"{name} is a {type(tensor).__name__}, whose values are not its memory: "
            "pass a plain tensor, outside torch.export and any fake mode"
        )


def _tracer(torch: Any) -> str | None:
    if torch.jit.is_tracing():
        return "torch.jit.trace"
    if torch._C._len_torch_dispatch_stack():
        modes = torch.utils._python_dispatch._get_current_dispatch_mode_stack()
        if any(type(mode).__name__ == "ProxyTorchDispatchMode" for mode in modes):
            return "make_fx"
    return None


def bump_version(tensor: Any) -> None:
    """Makes a later backward() that saved the old values fail, as after any change in place."""
    if not tensor.is_inference():
        # An operation on no elements launches nothing. PyTorch 2.0 has no increment_version.
        tensor.detach()[:0].zero_()


def never_compiled(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Makes torch.compile break its graph at `function`, and run all of that as it is written.

    Compiled code may free or reuse a tensor whose address the library has been given.
    """
    disabled: Callable[Parameters, Result] | None = None

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        nonlocal disabled
        if disabled is None:
            disable = getattr(sys.modules.get("torch._dynamo"), "disable", None)
            if disable is None:
                return function(*arguments, **keywords)
            disabled = disable(function)
        return disabled(*arguments, **keywords)

    return call
