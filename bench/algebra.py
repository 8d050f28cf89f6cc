"""Times inverses, matrix functions and the pivoted factorizations beside another library.

    python bench/algebra.py DEVICE [--dtype float32] [--only WORD] [--cpu-time]

The peer is NumPy or SciPy on the CPU, and PyTorch on a GPU where it has the operation.
The tests judge the answers; this only times them.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import tercet as tc

# Each case is timed for about this long, in seconds, and at least twice.
BUDGET = 0.1


@dataclass
class Case:
    name: str
    shapes: list[tuple[int, ...]]
    ours: Callable[..., object]
    peer: Callable[..., object] | None


def cases(gpu: bool) -> Iterator[Case]:
    peer: dict[str, Callable[..., object]]
    if gpu:
        la = importlib.import_module("torch").linalg
        peer = {"expm": la.matrix_exp, "ldl_factor": la.ldl_factor_ex}
    else:
        la, scipy = np.linalg, importlib.import_module("scipy.linalg")

        def sytrf(a: Any) -> object:
            routine = scipy.get_lapack_funcs("sytrf", (a,))
            return [routine(one, lwork=64 * len(one)) for one in a]

        def gtsv(*operands: Any) -> object:
            routine = scipy.get_lapack_funcs("gtsv", operands)
            return [routine(*system) for system in zip(*operands, strict=True)]

        peer = {
            "expm": scipy.expm,
            "ldl_factor": sytrf,
            "pivoted qr": partial(scipy.qr, mode="economic", pivoting=True),
            "solve_tridiagonal": gtsv,
        }
    peer |= {"inv": la.inv, "slogdet": la.slogdet, "solve": la.solve, "solve_refined": la.solve}

    entries, large = (1 << 21, 2048) if gpu else (1 << 16, 768)
    squares = [(entries // n**2, n, n) for n in (4, 16, 128)] + [(1, large, large)]
    for name in ("inv", "slogdet", "expm", "ldl_factor", "pivoted qr"):
        ours = getattr(tc.linalg, name, partial(tc.linalg.qr, pivoting=True))
        for batch, n, _ in squares:
            # The peers take these one matrix at a time.
            most = 512 if name in ("ldl_factor", "pivoted qr") else batch
            yield Case(name, [(min(batch, most), n, n)], ours, peer.get(name))
    for name, shape in [
        ("solve", squares[0]),
        ("solve", squares[-1]),
        ("solve_refined", squares[-1]),
    ]:
        yield Case(name, [shape, (*shape[:-1], 1)], getattr(tc.linalg, name), peer[name])
    for n in (64, 4096):
        batch = 4 * entries // n
        shapes = [(batch, n - 1), (batch, n), (batch, n - 1), (batch, n, 1)]
        yield Case(
            "solve_tridiagonal", shapes, tc.linalg.solve_tridiagonal, peer.get("solve_tridiagonal")
        )
    for n in (8, 64):
        for name in ("qr", "tall_qr"):
            yield Case(name, [(1 << (20 if gpu else 16), n)], getattr(tc.linalg, name), la.qr)


def milliseconds(
    call: Callable[[], object], wait: Callable[[], object], clock: Callable[[], float]
) -> float:
    """The median of the runs after one to warm up."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < 50 and sum(times[1:]) < BUDGET):
        start = clock()
        call()
        wait()
        times.append(clock() - start)
    return statistics.median(times[1:]) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("device")
    parser.add_argument("--dtype", default="float64", choices=["float32", "float64"])
    parser.add_argument("--only", default="", help="the cases whose name has this word")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    args = parser.parse_args()
    gpu = args.device != "cpu"
    clock = time.process_time if args.cpu_time else time.perf_counter
    torch = importlib.import_module("torch") if gpu else None
    rng = np.random.default_rng(0)

    for case in cases(gpu):
        if args.only not in case.name:
            continue
        host = [rng.standard_normal(shape).astype(args.dtype) for shape in case.shapes]
        if case.name == "ldl_factor":
            host[0] += host[0].mT
        operands = [tc.asarray(x, device=args.device) for x in host]
        with tc.options(provider="native", fallback="error"):
            ours = milliseconds(
                partial(case.ours, *operands), partial(tc.synchronize, args.device), clock
            )
        line = f"{case.name:18}{case.shapes[len(host) // 4]!s:22} tercet {ours:9.3f} ms"
        if case.peer is not None:
            placed = [torch.from_numpy(x).cuda() for x in host] if torch else host
            wait = torch.cuda.synchronize if torch else lambda: None
            peer = milliseconds(partial(case.peer, *placed), wait, clock)
            line += f"  peer {peer:9.3f} ms  {peer / ours:6.2f}x"
            if not gpu and not args.cpu_time:
                time.sleep(0.2)  # lets its threads stop spinning
        print(line, flush=True)


if __name__ == "__main__":
    main()
