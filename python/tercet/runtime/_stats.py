"""What a supervisor has done."""

from typing import NamedTuple


class Stats(NamedTuple):
    """A supervisor's counts since it started. Those from `memory_in_use` on are its device's.

    Attributes:
        healthy: False while restarting, and once the restarts are spent.
        timeouts: Jobs that ran past their timeout; they have also `failed`.
        latency_p50: Seconds from `submit` to the result, over the last 4096 jobs.
        restart_causes: Of the last 64 restarts, the oldest first.
        cache_hits: Launches whose kernel was loaded already.
        disk_cache_hits: Kernels that were read from the cache on disk.
        fallbacks: Operations that ran on the CPU in the device's place.
    """

    healthy: bool
    queue_depth: int
    running: int
    succeeded: int
    failed: int
    cancelled: int
    timeouts: int
    retries: int
    latency_p50: float
    latency_p90: float
    latency_p99: float
    latency_max: float
    restarts: int
    restart_causes: list[str]
    memory_in_use: int
    memory_cached: int
    memory_peak: int
    cache_hits: int
    disk_cache_hits: int
    compilations: int
    fallbacks: int
