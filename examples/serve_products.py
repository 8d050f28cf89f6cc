"""Serves sparse products from eight threads, while the GPU's worker is killed again and again."""

import argparse
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tercet as tc

ORDER = 300
KILL_EVERY = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda or webgpu")
    parser.add_argument("--requests", type=int, default=400)
    given = parser.parse_args()
    pruned = (np.random.default_rng(0).random((ORDER, ORDER)) < 0.02).astype(np.float32)

    with tc.runtime.Supervisor(given.device, max_restarts=100) as gpu:
        weights = gpu.resident(tc.sparse.asarray(pruned))  # comes back after every restart

        def serve(request: int) -> bool:
            x = np.random.default_rng(request).integers(9, size=(ORDER, 8)).astype(np.float32)
            future = gpu.submit(
                lambda device: (weights.get() @ tc.asarray(x, device=device)).numpy(),
                retries=10,
                timeout=30,
            )
            if request % KILL_EVERY == KILL_EVERY // 2 and (worker := gpu.worker_pid):
                os.kill(worker, signal.SIGKILL)
            return np.array_equal(future.result(), pruned @ x)

        with ThreadPoolExecutor(8) as clients:
            right = sum(clients.map(serve, range(given.requests)))
        stats = gpu.stats()

    print(f"{right} of {given.requests} answers are right")
    print(f"{stats.restarts} restarts, {stats.retries} retries: {set(stats.restart_causes)}")
    print(f"latency: median {stats.latency_p50:.4f} s, 99th percentile {stats.latency_p99:.4f} s")


if __name__ == "__main__":
    main()
