"""Supervised devices, graphs, kernels of your own, and traces."""

from tercet._core.runtime import Kernel
from tercet.runtime._future import Future
from tercet.runtime._graph import Graph
from tercet.runtime._resident import Resident
from tercet.runtime._stats import Stats
from tercet.runtime._supervisor import Pool, Supervisor
from tercet.runtime._trace import trace

__all__ = ["Future", "Graph", "Kernel", "Pool", "Resident", "Stats", "Supervisor", "trace"]
