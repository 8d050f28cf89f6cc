"""The derivatives and the batching of the operators. Each rule is again one of them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import unwrap_dead_wrappers
from torch.autograd import forward_ad

from tercet._bridge.programs import Places, Program, parse
from tercet.torch._operators import OPERATORS, below_autograd, library, new_ticket

_C: Any = torch._C


def _is_floating(x: Tensor) -> bool:
    return bool(x.is_floating_point() or x.is_complex())


def _dense(cotangent: Tensor) -> Tensor:
    """That from an embedding, for one, may be sparse."""
    return cotangent if cotangent.layout == torch.strided else cotangent.to_dense()


def _at(places: Places, values: Sequence[Any], count: int) -> list[Any]:
    found = dict(zip(places, values, strict=True))
    return [found.get(i) for i in range(count)]


class Tercet(torch.autograd.Function):
    """Gives the results of a program, and then a ticket if it is to `keep` a tape.

    `torch.library.register_autograd` has neither forward mode nor a way into `torch.func`.
    """

    @staticmethod
    def forward(program: Program, keep: Places, ticket: Any, *operands: Tensor) -> Any:
        return tuple(below_autograd(program, operands, keep, ticket))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.program, keep, _, *operands = inputs
        ctx.floating = tuple([i for i, x in enumerate(output) if _is_floating(x)])
        ctx.count = len(output)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(output[-1] if keep else None, *operands)
        ctx.save_for_forward(*operands)

    @staticmethod
    @torch.compiler.disable
    def backward(ctx: Any, *cotangents: Any) -> Any:
        ticket, *operands = ctx.saved_tensors
        wanted = tuple([i for i, needed in enumerate(ctx.needs_input_grad[3:]) if needed])
        given = tuple([i for i in ctx.floating if cotangents[i] is not None])
        if not given or not wanted:
            return (None,) * (3 + len(operands))
        dense = [_dense(cotangents[i]) for i in given]
        gradients = apply(ctx.program.pull(wanted, given), [*operands, *dense], ticket)
        return None, None, None, *_at(wanted, gradients, len(operands))

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        operands, tangents = ctx.saved_tensors, tangents[3:]
        moved = tuple(
            i for i, x in enumerate(operands) if tangents[i] is not None and _is_floating(x)
        )
        if not moved:
            return (None,) * ctx.count
        program = ctx.program.push(moved, ctx.floating)
        slopes = apply(program, [*operands, *(tangents[i] for i in moved)])
        return tuple(_at(ctx.floating, slopes, ctx.count))

    @staticmethod
    def vmap(
        info: Any, in_dims: Any, program: Program, keep: Places, ticket: Any, *operands: Tensor
    ) -> Any:
        axes = in_dims[3:]
        mapped = tuple(i for i, axis in enumerate(axes) if axis is not None)
        stacks = [x if a is None else x.movedim(a, 0) for x, a in zip(operands, axes, strict=True)]
        results, kept = _apply(program.each(mapped), stacks, ticket, keep)
        if keep:
            return (*results, kept), (*[0] * len(results), None)
        return tuple(results), (0,) * len(results)


# `Function.apply` binds its arguments by `inspect`, which takes longer than all the rest.
_record: Any = super(torch.autograd.Function, Tercet).apply


def _apply(
    program: Program, operands: Sequence[Tensor], ticket: Tensor | None, keep: Places
) -> tuple[Sequence[Tensor], Tensor | None]:
    """The results, and a ticket for at least the gradients of `keep`."""
    recorded = [i for i, x in enumerate(operands) if x.requires_grad]
    if not torch.is_grad_enabled():
        recorded = []
    if recorded and program.keeps_tape:
        keep = tuple(sorted({*keep, *recorded}))
    if _C._are_functorch_transforms_active():
        found = Tercet.apply(program, keep, ticket, *operands)
    elif recorded or forward_ad._current_level >= 0:
        found = _record(program, keep, *unwrap_dead_wrappers((ticket, *operands)))
    else:
        found = below_autograd(program, operands, keep, ticket)
    return (found[:-1], found[-1]) if keep else (found, None)


def apply(
    program: Program, operands: Sequence[Tensor], ticket: Tensor | None = None
) -> Sequence[Tensor]:
    """The results of a program, under whatever differentiation and batching is going on."""
    return _apply(program, operands, ticket, ())[0]


def _autograd_kernel(
    operands: list[Tensor], call: str, keep: Sequence[int] = (), ticket: Tensor | None = None
) -> list[Tensor]:
    results, kept = _apply(parse(call), operands, ticket, tuple(keep))
    return [*results, kept] if keep and kept is not None else list(results)


def _innermost_level(x: Tensor) -> int:
    """Of the older batching, or 0. The thread that runs a GPU's backward pass is not told it."""
    level = 0
    while _C._functorch.is_legacy_batchedtensor(x):
        level += 1
        x = torch._remove_batch_dim(x, level, 1, 0)
    return level


def _batched_gradients_kernel(
    operands: list[Tensor], call: str, keep: Sequence[int] = (), ticket: Tensor | None = None
) -> list[Tensor]:
    """For the older batching, which `is_grads_batched` and `vectorize` still use."""
    levels = [_innermost_level(x) for x in operands]
    level = max(levels)
    mapped = tuple(i for i, own in enumerate(levels) if own == level)
    stacks = [
        torch._remove_batch_dim(x, level, 1, 0) if i in mapped else x
        for i, x in enumerate(operands)
    ]
    # Autograd sees only the tensors inside the batches, and the caller may have turned it off.
    with _C._SetExcludeDispatchKeyGuard(_C.DispatchKey.AutogradFunctionality, False):
        results = apply(parse(call).each(mapped), stacks, ticket)
    batches = [torch._add_batch_dim(x, 0, level) for x in results]
    return [*batches, new_ticket()] if keep else batches


for _operator in OPERATORS.values():
    library.impl(_operator, _autograd_kernel, "Autograd")
    library.impl(_operator, _batched_gradients_kernel, "Batched")
