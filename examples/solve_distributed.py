"""Solves A x = b across MPI ranks, from files of which each rank reads only its own rows.

    TERCET_THREADS=1 mpirun -n 4 python solve_distributed.py a.mtx.gz b.npy --renumber -o x.npy

The exit status is 0 if it is solved, 1 if not, and 2 for bad usage or input.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from mpi4py import MPI

import tercet as tc
from tercet import dist
from tercet.sparse import linalg


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("matrix", type=Path, help="Matrix Market, plain or gzipped, or SciPy's .npz")
    add("rhs", type=Path, nargs="?", help="b, as .npy or Matrix Market; ones by default")
    add("-o", "--output", type=Path, metavar="FILE.npy", help="x, in the order of the file")
    add("--method", choices=["cg", "minres", "gmres", "bicgstab"], default="cg")
    add("--preconditioner", choices=["multigrid", "jacobi", "ilu0", "none"], default="multigrid")
    add("--near-null", type=Path, metavar="FILE", help="for multigrid, such as the rigid motions")
    add("--block-size", type=int, default=1, help="the unknowns of each node")
    add("--renumber", action="store_true", help="cut the halos by METIS first")
    add("--rtol", type=float, default=1e-8)
    add("--maxiter", type=int)
    add("--device", default="cpu", help="with cuda, a machine's ranks take its GPUs in turn")
    add("--zero-based", action="store_true", help="Matrix Market's indices start at 0")
    add("--json", action="store_true")
    given = parser.parse_args()
    if given.output and given.output.suffix != ".npy":
        parser.error("the ranks can only write a .npy file together")
    return given


def device_for(name: str) -> tc.Device:
    gpus = [device for device in tc.devices() if device.kind == name]
    neighbours = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED)
    return gpus[neighbours.rank % len(gpus)] if gpus else tc.Device(name)


def preconditioner(a: dist.Matrix, modes: dist.Vector | None, given: argparse.Namespace) -> Any:
    if given.preconditioner == "multigrid":
        return linalg.multigrid(a, modes, block_size=given.block_size)
    if given.preconditioner == "none":
        return None
    return getattr(linalg, given.preconditioner)(a.diagonal_block)


def save(path: Path, x: dist.Vector) -> None:
    """Rank 0 makes the file, and then each rank writes its own rows into it."""
    comm, own = x.comm, x.local.numpy()
    if comm.rank == 0:
        np.lib.format.open_memmap(path, "w+", own.dtype, x.shape)
    comm.barrier()
    with path.open("r+b") as file:
        later_rows = x.shape[0] - x.partition.offsets[comm.rank]
        file.seek(-later_rows * own.itemsize, 2)
        file.write(own.tobytes())


def solve(comm: dist.Communicator, given: argparse.Namespace) -> dict[str, Any]:
    def largest_halo() -> int:
        return int(comm.all_reduce(a.halo_size, "max"))

    def read(path: Path) -> dist.Vector:
        return dist.load_dense(comm, path, rows=a.row_partition, zero_based=given.zero_based)

    a = dist.load_sparse(
        comm, given.matrix, block_size=given.block_size, zero_based=given.zero_based
    )
    ones = tc.ones(a.diagonal_block.shape[0], dtype=a.dtype, device=comm.device)
    b = read(given.rhs) if given.rhs else dist.Vector(comm, ones)
    modes = read(given.near_null) if given.near_null else None
    report: dict[str, Any] = {"rows": a.shape[0], "entries": a.nnz, "ranks": comm.size}
    report["halo"] = largest_halo()
    order = dist.partition_graph(a, block_size=given.block_size) if given.renumber else None
    if order:
        a, b, modes = order.apply(a), order.apply(b), modes and order.apply(modes)
        report["halo_renumbered"] = largest_halo()

    start = time.perf_counter()
    m = preconditioner(a, modes, given)
    result = getattr(linalg, given.method)(a, b, rtol=given.rtol, maxiter=given.maxiter, M=m)
    report |= {
        "status": result.status,
        "iterations": result.iterations,
        "residual": result.residual_norm / (float(dist.norm(b)) or 1),
        "seconds": round(time.perf_counter() - start, 3),
    }
    if given.output and result.converged:
        save(given.output, order.restore(result.x) if order else result.x)
    return report


def main() -> int:
    given = arguments()
    speaks = MPI.COMM_WORLD.rank == 0
    try:
        # An error that only some ranks meet ends the job here, and the others reach all of them.
        with dist.Communicator(MPI.COMM_WORLD, device=device_for(given.device)) as comm:
            report = solve(comm, given)
    except (tc.Error, OSError) as error:
        if speaks:
            print(error, file=sys.stderr)
        return 1 if isinstance(error, tc.LinAlgError) else 2
    if speaks:
        lines = (f"{name}: {value}" for name, value in report.items())
        print(json.dumps(report) if given.json else "\n".join(lines))
    return 0 if report["status"] == "converged" else 1


if __name__ == "__main__":
    sys.exit(main())
