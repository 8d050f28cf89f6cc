"""PyTorch's sparse tensors as values and index arrays, and back, with gradients on the pattern.

PyTorch's own `values()` has no second derivative for the compressed layouts, and the gradient of
their constructors passes through a dense matrix.
"""

import weakref
from typing import Any

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack
from torch.utils.weak import WeakIdKeyDictionary

from tercet._errors import ArgumentError, Unsupported

_C: Any = torch._C
_FORMATS = {torch.sparse_csr: "csr", torch.sparse_csc: "csc", torch.sparse_coo: "coo"}
_shared_values: Any = WeakIdKeyDictionary()

# The format, the shape, and the index arrays in the order of `tercet._bridge.description`.
Layout = tuple[str, tuple[int, int], tuple[Tensor, ...]]


def layout_of(a: Tensor) -> Layout:
    if a.layout not in _FORMATS:
        raise Unsupported(f"a sparse tensor must be CSR, CSC or COO, not {a.layout}")
    if a.ndim != 2 or a.dense_dim() != 0:
        raise ArgumentError(
            f"a sparse matrix has two sparse dimensions and no others, not shape {tuple(a.shape)}; "
            "for a batch, use vmap over the values"
        )
    name, (rows, columns) = _FORMATS[a.layout], a.shape
    if name == "coo":
        return name, (rows, columns), (a._indices(),)
    if name == "csr":
        return name, (rows, columns), (a.col_indices(), a.crow_indices())
    return name, (rows, columns), (a.row_indices(), a.ccol_indices())


def positions(layout: Layout) -> tuple[Tensor, Tensor]:
    """The row and the column of each entry, as int64."""
    name, _, indices = layout
    if name == "coo":
        return indices[0][0].long(), indices[0][1].long()
    minor, offsets = indices
    major = torch.repeat_interleave(offsets.diff().long(), output_size=minor.shape[0])
    return (major, minor.long()) if name == "csr" else (minor.long(), major)


def _plain_values(a: Tensor) -> Tensor:
    """Not a view of `a`, whose base `torch.compile` would refuse."""
    return (a._values() if a.is_sparse else a.values()).detach()


def _assembled(values: Tensor, layout: Layout, coalesced: bool) -> Tensor:
    name, shape, indices = layout
    options: Any = {"device": values.device, "check_invariants": False}
    values = values.resolve_conj().contiguous()
    if name == "coo":
        return torch.sparse_coo_tensor(indices[0], values, shape, is_coalesced=coalesced, **options)
    kind = torch.sparse_csr if name == "csr" else torch.sparse_csc
    return torch.sparse_compressed_tensor(*indices[::-1], values, shape, layout=kind, **options)


def _entries(g: Tensor, layout: Layout) -> Tensor:
    """Those of a dense or sparse gradient at the positions of `layout`."""
    if g.layout == torch.strided:
        return g[positions(layout)]
    values, own, _ = take_apart(g.coalesce() if g.is_sparse else g)
    if own[0] == layout[0] and all(map(torch.equal, own[2], layout[2])):
        return values
    width = layout[1][1]
    keys, wanted = (row * width + col for row, col in (positions(own), positions(layout)))
    keys, order = keys.sort()
    found = torch.searchsorted(keys, wanted)
    keys = torch.cat([keys, keys.new_full((1,), -1)])
    padded = torch.cat([values[order], values.new_zeros(1)])
    return torch.where(keys[found] == wanted, padded[found], 0)


def _is_accumulating(node: Any) -> bool:
    """Whether this backward pass will add the gradient of the node's leaf to its `grad`."""
    try:
        return bool(_C._will_engine_execute_node(node.next_functions[0][0]))
    except RuntimeError:  # `autograd.grad` is to give that gradient
        return False


class _Bypass:
    """Takes a gradient around PyTorch's constructor of CSR and CSC, which would make it dense.

    The sparse tensor still gets it, for those who ask. The constructor gets only what others add.
    """

    def __init__(self, node: Any) -> None:
        self._sent: tuple[int, Tensor] | None = None
        node.register_prehook(self._withhold)

    def note(self, gradient: Tensor) -> None:
        self._sent = _C._current_graph_task_id(), gradient

    def _withhold(self, totals: tuple[Any]) -> tuple[Any]:
        (total,), sent, self._sent = totals, self._sent, None
        if sent is None or sent[0] != _C._current_graph_task_id():
            return totals
        return (None if total is sent[1] else total.add(sent[1], alpha=-1),)


def _source(a: Tensor) -> Tensor | None:
    """The values that `a` was constructed from, if they are at hand."""
    node = a.grad_fn
    if not type(node).__name__.startswith("SparseCompressedTensorBackward"):
        return None
    try:
        # Under a checkpoint, reading them would start its recomputation.
        return node._saved_values if node._raw_saved_values.unpack_hook is None else None
    except (RuntimeError, AttributeError):  # they have been freed or written to
        return None


class _Values(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, source: Tensor | None, layout: Layout) -> Tensor:
        ctx.layout, ctx.of_leaf = layout, a.is_leaf
        ctx.bypass = None if source is None else _Bypass(a.grad_fn)
        ctx.set_materialize_grads(False)
        return _plain_values(a)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        (g,) = cotangents
        if g is None:
            return None, None, None
        name, shape, _ = layout = ctx.layout
        if name == "csc" and ctx.of_leaf and _is_accumulating(ctx):  # which fails for CSC
            layout = "coo", shape, (torch.stack(positions(layout)),)
        gradient = put_together(g, layout, name == "coo")
        if ctx.bypass is None:
            return gradient, None, None
        ctx.bypass.note(gradient)
        return gradient, g, None


class _Assembly(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, layout: Layout, coalesced: bool) -> Tensor:
        ctx.layout = layout
        ctx.set_materialize_grads(False)
        return _assembled(values.detach(), layout, coalesced)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        (g,) = cotangents
        return None if g is None else _entries(g, ctx.layout), None, None


def _differentiated_values(a: Tensor, layout: Layout) -> Tensor:
    """The uses of a tensor share them where they must give it one gradient between them: for a
    bypass, and since PyTorch cannot add two in CSC, and on a GPU repeats the positions in COO."""
    source = _source(a)
    if source is None and layout[0] == "csr":
        return _Values.apply(a, None, layout)
    state = a._version, _plain_values(a).data_ptr()
    known_state, known = _shared_values.get(a, (None, None))
    values = known() if known_state == state else None
    if values is None:
        values = _Values.apply(a, source, layout)
        _shared_values[a] = state, weakref.ref(values)
    return values


def take_apart(a: Tensor) -> tuple[Tensor, Layout, bool]:
    """The values, which have the gradient; the layout; and whether it is a coalesced COO."""
    transformed = _C._are_functorch_transforms_active()
    if transformed and not _C._functorch.is_functorch_wrapped_tensor(a):
        with temporarily_clear_interpreter_stack():  # which cannot wrap a compressed tensor
            return take_apart(a)
    differentiated = transformed or (a.requires_grad and torch.is_grad_enabled())
    if differentiated and a.is_sparse:
        a = a.coalesce()
    layout, coalesced = layout_of(a), a.is_sparse and a.is_coalesced()
    if transformed:
        return a.values(), layout, coalesced
    if differentiated:
        return _differentiated_values(a, layout), layout, coalesced
    return _plain_values(a), layout, coalesced


def put_together(values: Tensor, layout: Layout, coalesced: bool) -> Tensor:
    if values.requires_grad and torch.is_grad_enabled():
        found: Tensor = _Assembly.apply(values, layout, coalesced)
        return found
    return _assembled(values, layout, coalesced)
