"""Creeping flow in a square cavity whose lid slides: Stokes's equations on a staggered grid.

    python examples/stokes.py [--side 64] [--picture FILE]

This is a SciPy program with `scipy` changed to `tercet` in its imports. TERCET_DEVICE chooses the
device, and the picture needs Matplotlib.
"""

import argparse
from typing import Any

import numpy as np

from tercet import sparse
from tercet.sparse import linalg


def second_difference(n: int, ends: float) -> Any:
    """`ends` is 2 where the wall is a whole cell away, and 3 where it is half a cell."""
    middle = np.r_[ends, np.full(n - 2, 2.0), ends]
    return sparse.diags_array([-np.ones(n - 1), middle, -np.ones(n - 1)], offsets=[-1, 0, 1])


def draw(file: str, stream: Any, speed: Any) -> None:
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots(figsize=(4.4, 3.6), layout="constrained")
    image = ax.imshow(speed, origin="lower", extent=(0, 1, 0, 1), cmap="Blues")
    levels = np.sort(stream.min() * np.array([0.95, 0.8, 0.6, 0.4, 0.2, 0.07, 0.015, 0.001]))
    style: Any = {"colors": "black", "linewidths": 0.7, "linestyles": "solid"}
    ax.contour(np.pad(stream, 1), levels, extent=(0, 1, 0, 1), **style)
    figure.colorbar(image, label="speed")
    figure.savefig(file, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--side", type=int, default=64)
    parser.add_argument("--picture", metavar="FILE")
    args = parser.parse_args()
    n = args.side
    if n < 3:
        parser.error("the side must be at least 3")

    # The velocities lie on the cells' inner faces, and the pressures at their centres.
    along, across = second_difference(n - 1, 2), second_difference(n, 3)
    viscous = sparse.block_diag([sparse.kronsum(along, across), sparse.kronsum(across, along)])
    difference = sparse.eye_array(n - 1, n, k=1) - sparse.eye_array(n - 1, n)
    cells = sparse.eye_array(n)
    gradient = sparse.vstack([sparse.kron(cells, difference), sparse.kron(difference, cells)])
    system = sparse.block_array([[viscous, gradient], [gradient.T, None]], format="csr")
    faces = 2 * n * (n - 1)
    force = np.zeros(faces + n * n)
    force[faces // 2 - (n - 1) : faces // 2] = 2  # the lid moves at speed 1

    # The velocities' block is solved exactly, and the identity is close to its Schur complement.
    factors = linalg.splu(viscous.tocsc())
    blocks = linalg.LinearOperator(
        system.shape, lambda r: np.concatenate([factors.solve(r[:faces]), r[faces:]]), dtype=float
    )
    solution, info = linalg.minres(system, force, rtol=1e-11, M=blocks)
    if info != 0:
        raise SystemExit("MINRES did not converge")
    assert float(np.max(np.abs(gradient.T @ solution[:faces]))) < 1e-7, "the flow has sources"

    u, v = np.split(np.asarray(solution[:faces]), 2)
    u, v = u.reshape(n, n - 1), v.reshape(n - 1, n)
    stream = np.cumsum(u, axis=0)[:-1] / n
    height = (np.argmin(stream) // (n - 1) + 1) / n
    print(f"{len(force)} unknowns; the vortex has strength {stream.min():.5f} at y = {height:.3f}")

    if args.picture:
        u, v = np.pad(u, ((0, 0), (1, 1))), np.pad(v, ((1, 1), (0, 0)))
        draw(args.picture, stream, np.hypot(u[:, 1:] + u[:, :-1], v[1:] + v[:-1]) / 2)


if __name__ == "__main__":
    main()
