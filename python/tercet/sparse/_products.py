"""Sparse products beyond `@`."""

from tercet._core.products import (
    MatmulChunks,
    MatmulPlan,
    TripleProductPlan,
    matmul_chunks,
    plan_matmul,
    plan_triple_product,
    sddmm,
    triple_product,
)

__all__ = [
    "MatmulChunks",
    "MatmulPlan",
    "TripleProductPlan",
    "matmul_chunks",
    "plan_matmul",
    "plan_triple_product",
    "sddmm",
    "triple_product",
]
