"""A steel cantilever: how it sags under its own weight, and its lowest modes of vibration.

    python examples/vibration.py [--cells 4] [--picture FILE]

This is a SciPy program with `scipy` changed to `tercet` in its imports. TERCET_DEVICE chooses the
device, and the picture needs Matplotlib.
"""

import argparse
import itertools
from typing import Any

import numpy as np

from tercet import sparse
from tercet.sparse import linalg

YOUNG, POISSON, DENSITY, GRAVITY = 210e9, 0.3, 7850.0, 9.81
SIZE = np.array([1.0, 0.1, 0.05])  # metres
CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


def brick(sides: Any) -> tuple[Any, Any]:
    """The stiffness and the mass of a trilinear element, by Gauss's rule."""
    lame, shear = YOUNG * POISSON / (1 + POISSON) / (1 - 2 * POISSON), YOUNG / 2 / (1 + POISSON)
    stiffness, mass = np.zeros((8, 3, 8, 3)), np.zeros((8, 8))
    for point in CORNERS / np.sqrt(3):
        factors = (1 + CORNERS * point) / 2
        values = factors.prod(axis=1)
        g = CORNERS * values[:, None] / factors / sides
        stiffness += lame * np.einsum("ai,bj->aibj", g, g) + shear * np.einsum("aj,bi->aibj", g, g)
        stiffness += shear * np.einsum("ak,bk,ij->aibj", g, g, np.eye(3))
        mass += DENSITY * np.outer(values, values)
    weight = sides.prod() / 8
    return weight * stiffness.reshape(24, 24), weight * np.kron(mass, np.eye(3))


def assemble(element: Any, nodes: Any) -> Any:
    corners = nodes[:-1, :-1, :-1].reshape(-1, 1) + nodes[:2, :2, :2].ravel()
    unknowns = (3 * corners[:, :, None] + np.arange(3)).reshape(-1, 24)
    rows, columns = np.repeat(unknowns, 24, axis=1).ravel(), np.tile(unknowns, 24).ravel()
    return sparse.coo_array((np.tile(element.ravel(), len(corners)), (rows, columns))).tocsr()


def draw(file: str, points: Any, modes: Any, hertz: Any) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(2, 3, figsize=(8, 3.6), subplot_kw={"projection": "3d"})
    for ax, mode, frequency in zip(axes.ravel(), modes, hertz, strict=True):
        size = np.linalg.norm(mode, axis=-1, keepdims=True)
        body = np.concatenate([points + 0.05 * mode / size.max(), size / size.max()], axis=-1)
        for face in (body[:, -1], body[:, :, 0], body[:, 0], body[:, :, -1], body[-1]):
            x, y, z, shade = np.moveaxis(face, -1, 0)
            colours = plt.get_cmap("viridis")(shade)
            ax.plot_surface(x, y, z, facecolors=colours, rstride=1, cstride=1, clip_on=False)
        ax.set(title=f"{frequency:.0f} Hz", ylim=(-0.05, 0.15), zlim=(-0.075, 0.125))
        ax.set_box_aspect((5, 1, 1), zoom=1.7)
        ax.set_axis_off()
    figure.savefig(file, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--cells", type=int, default=4, help="through the thickness")
    parser.add_argument("--picture", metavar="FILE")
    args = parser.parse_args()
    if args.cells < 1:
        parser.error("there must be at least one cell")

    cells = args.cells * np.array([20, 2, 1])
    nodes = np.arange(np.prod(cells + 1)).reshape(cells + 1)
    free = np.arange(3 * nodes[0].size, 3 * nodes.size)  # the end at x = 0 is clamped
    K, M = (assemble(element, nodes)[free][:, free] for element in brick(SIZE / cells))

    weight = M @ np.tile([0, 0, -GRAVITY], len(free) // 3)
    sag = linalg.spsolve(K, weight)
    print(f"{len(free)} unknowns; the tip sags by {-1e3 * float(np.min(sag)):.4f} mm")

    values, vectors = linalg.eigsh(K, k=6, M=M, sigma=0)
    hertz = np.asarray(np.sqrt(values) / (2 * np.pi))
    print("frequencies in Hz:", " ".join(f"{f:.2f}" for f in hertz))

    if args.picture:
        modes = np.zeros((6, 3 * nodes.size))
        modes[:, free] = np.asarray(vectors).T
        points = np.moveaxis(np.indices(nodes.shape), 0, -1) * SIZE / cells
        draw(args.picture, points, modes.reshape(6, *points.shape), hertz)


if __name__ == "__main__":
    main()
