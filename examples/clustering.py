"""Spectral clustering of three interlocked spirals, which distances alone cannot tell apart.

    python examples/clustering.py [--points 1500] [--picture FILE]

This is a SciPy program with `scipy` changed to `tercet` in its imports. TERCET_DEVICE chooses the
device, and the picture needs Matplotlib.
"""

import argparse
from typing import Any

import numpy as np

from tercet import sparse
from tercet.sparse import csgraph, linalg

ARMS, NEIGHBOURS = 3, 10


def spirals(count: int) -> tuple[Any, Any]:
    """They meet at the centre, so their graph is connected."""
    arm, radius = np.arange(count) % ARMS, np.linspace(0, 1, count) ** 0.6
    angle = 5 * radius + 2 * np.pi * arm / ARMS
    noise = 0.015 * np.random.default_rng(0).standard_normal((count, 2))
    return radius[:, None] * np.c_[np.cos(angle), np.sin(angle)] + noise, arm


def neighbour_graph(points: Any) -> Any:
    squares = ((points[:, None] - points) ** 2).sum(axis=-1)
    nearest = np.argsort(squares, axis=1)[:, 1 : NEIGHBOURS + 1]
    rows = np.repeat(np.arange(len(points)), NEIGHBOURS)
    graph = sparse.csr_array((np.ones(rows.size), (rows, nearest.ravel())), shape=squares.shape)
    return graph.maximum(graph.T)


def k_means(x: Any) -> Any:
    """Starts from points that lie far apart."""
    centres = x[-1:]
    for step in range(ARMS + 20):
        distances = np.linalg.norm(x[:, None] - centres, axis=-1)
        labels = distances.argmin(axis=1)
        if step < ARMS - 1:
            centres = np.r_[centres, x[[distances.min(axis=1).argmax()]]]
        else:
            centres = np.array([x[labels == k].mean(axis=0) for k in range(ARMS)])
    return labels


def draw(file: str, points: Any, embedding: Any, labels: Any) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 2, figsize=(7, 3.5), layout="constrained")
    titles = ("The clusters", "The second and third eigenvectors")
    for ax, places, title in zip(axes, (points, embedding), titles, strict=True):
        ax.scatter(*places.T, c=[f"C{label}" for label in labels], s=5)
        ax.set(title=title, xticks=[], yticks=[])
    figure.savefig(file, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--points", type=int, default=1500)
    parser.add_argument("--picture", metavar="FILE")
    args = parser.parse_args()
    if args.points < 100:
        parser.error("there must be at least 100 points")

    points, arm = spirals(args.points)
    graph = neighbour_graph(points)
    components, _ = csgraph.connected_components(graph, directed=False)
    laplacian, roots = csgraph.laplacian(graph, normed=True, return_diag=True)
    values, vectors = linalg.eigsh(laplacian, k=ARMS, sigma=-1e-3)
    embedding = np.asarray(vectors / roots[:, None])[:, 1:]
    labels = k_means(embedding)

    agreed = sum(np.bincount(arm[labels == k]).max() for k in range(ARMS)) / len(points)
    print(f"{components} component; the second eigenvalue is {float(values[1]):.4e}")
    print(f"{agreed:.3f} of the points are with their own spiral")
    if args.picture:
        draw(args.picture, points, embedding, labels)


if __name__ == "__main__":
    main()
