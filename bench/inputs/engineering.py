"""Systems from elasticity and from flow, and graphs of three kinds."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from inputs.grids import grid


def brick_stiffness(poisson: float, sizes: np.ndarray) -> np.ndarray:
    """Of a trilinear brick with Young's modulus 1, whose corners are in binary order."""
    lame, shear = poisson / (1 + poisson) / (1 - 2 * poisson), 0.5 / (1 + poisson)
    signs = np.array(list(itertools.product((-1, 1), repeat=3)))
    stiffness = np.zeros((8, 3, 8, 3))
    for point in signs / math.sqrt(3):
        factors = (1 + signs * point) / 2
        g = signs * factors.prod(axis=1, keepdims=True) / factors / sizes
        stiffness += lame * np.einsum("ai,bj->aibj", g, g) + shear * np.einsum("aj,bi->aibj", g, g)
        stiffness += shear * np.einsum("ak,bk,ij->aibj", g, g, np.eye(3))
    return np.asarray(stiffness.reshape(24, 24) * sizes.prod() / 8)


def elasticity(cells: Sequence[int], stretch: float = 1) -> tuple[sp.csr_array, np.ndarray]:
    """A box that is clamped at one end of its first axis, and its six rigid motions.

    Its cells are `stretch` times as long along that axis as they are wide.
    """
    sides, sizes = [count + 1 for count in cells], np.array([stretch, 1, 1])
    numbers = np.arange(math.prod(sides), dtype=np.int32).reshape(sides)
    corners = numbers[:-1, :-1, :-1].reshape(-1, 1) + numbers[:2, :2, :2].ravel()
    unknowns = (3 * corners[:, :, None] + np.arange(3, dtype=np.int32)).reshape(-1, 24)
    places = np.repeat(unknowns, 24, axis=1).ravel(), np.tile(unknowns, 24).ravel()
    values = np.tile(brick_stiffness(0.3, sizes).ravel(), len(corners))
    fixed = 3 * numbers[0].size
    points = np.indices(sides).reshape(3, -1).T * sizes
    turns = np.cross(np.eye(3), points[:, None]).transpose(0, 2, 1)
    modes = np.concatenate([np.broadcast_to(np.eye(3), turns.shape), turns], axis=2)
    return sp.csr_array((values, places))[fixed:, fixed:], modes.reshape(-1, 6)[fixed:]


def convection(side: int, viscosity: float, whirls: bool = False) -> sp.csr_array:
    """Upwind differences on the unit square, for a steady wind or a whirl."""
    x, y = (np.indices((side, side)).reshape(2, -1) + 1) / (side + 1)
    winds = (4 * x * (1 - x) * (2 * y - 1), 4 * y * (1 - y) * (1 - 2 * x))
    a = viscosity * (side + 1) * grid((side, side))
    for axis, wind in zip((1, 0), winds if whirls else (0.8 + 0 * x, 0.6 + 0 * y), strict=True):
        behind = grid((side, side), (-1.0, 1.0, 0.0), (1.0 - axis, 1.0 * axis))
        a = a + behind * np.maximum(wind, 0)[:, None] + behind.T * np.maximum(-wind, 0)[:, None]
    return sp.csr_array(a)


def graph(kind: str, nodes: int, rng: np.random.Generator) -> sp.csr_array:
    """Symmetric, with random weights: a "mesh", "road" (with gaps) or "social" network."""
    if kind == "social":
        ends = rng.permutation(nodes)[(nodes * rng.random((2, 8 * nodes)) ** 2.5).astype(int)]
    else:
        side = math.isqrt(nodes)
        nodes, ends = side**2, np.array(sp.triu(grid((side, side)), 1).coords)
        if kind == "road":
            ends = ends[:, rng.random(ends.shape[1]) < 0.62]
    ends = ends[:, ends[0] != ends[1]].astype(np.int32)
    half = sp.csr_array((0.1 + rng.random(ends.shape[1]), tuple(ends)), shape=(nodes, nodes))
    return half + half.T
