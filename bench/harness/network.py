"""Ranks in network namespaces of their own, joined by a bridge, with links that delay or are cut.

It needs Linux, root, iproute2 and Open MPI. The bridge and mpirun are in a namespace too, so the
machine's own network is not touched. Not every kernel has netem, so a relay delays the frames: each
link is two TAP devices, between which this file, run as a program, copies.
"""

import contextlib
import fcntl
import os
import select
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

SUBNET = "10.77.0"
# A halo goes in few frames, so that the relay takes little of the processor.
MTU = 65000
TUNSETIFF, TAP_WITHOUT_HEADER = 0x400454CA, 0x1002

# Reads the names of the namespaces, and removes them with their processes when its input ends. That
# happens even if this process is killed.
JANITOR = """
for name in $(cat); do
  for pid in $(ip netns pids "$name"); do kill -9 "$pid"; done
  ip netns delete "$name"
done 2>/dev/null
rm -r "$0"
"""


class Unavailable(Exception):
    """This machine or user cannot make such a network."""


def ip(command: str) -> str:
    done = subprocess.run(["ip", *command.split()], capture_output=True, text=True)
    if done.returncode != 0:
        raise Unavailable(f"ip {command}: {done.stderr.strip()}")
    return done.stdout


def set_delay(seconds: float) -> None:
    """For a rank: how long a frame takes from one rank to another, from now on."""
    with open(os.environ["LINK_DELAY_FILE"], "r+b") as file:
        file.write(struct.pack("d", seconds))


class Network:
    """Make it with `bridged`."""

    def __init__(self, ranks: int, folder: Path) -> None:
        self.ranks, self.folder = ranks, folder
        self.prefix = folder.name
        self.switch = f"{self.prefix}-switch"
        self.addresses = [f"{SUBNET}.{rank + 2}" for rank in range(ranks)]
        self.delay_file = folder / "delay"
        self.made: list[str] = []
        self.children: list[subprocess.Popen[str]] = []
        self.janitor = subprocess.Popen(
            ["sh", "-c", JANITOR, folder], stdin=subprocess.PIPE, text=True, start_new_session=True
        )

    def add_namespace(self, name: str) -> None:
        ip(f"netns add {name}")
        self.made.append(name)
        print(name, file=self.janitor.stdin, flush=True)
        ip(f"-n {name} link set lo up")

    def start(
        self, command: Sequence[object], environment: dict[str, str]
    ) -> "subprocess.Popen[str]":
        """Runs a command beside the bridge. Its output and its errors come on one pipe."""
        child = subprocess.Popen(
            ["ip", "netns", "exec", self.switch, *map(str, command)],
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.children.append(child)
        return child

    def build(self, delay: float | None) -> None:
        self.add_namespace(self.switch)
        on_switch = f"-n {self.switch}"
        ip(f"{on_switch} link add name bridge0 mtu {MTU} type bridge")
        ip(f"{on_switch} address add {SUBNET}.1/24 dev bridge0")
        ip(f"{on_switch} link set bridge0 up")
        if delay is not None:
            self.delay_file.write_bytes(struct.pack("d", delay))
            relay = self.start([sys.executable, "-I", __file__, self.ranks, self.delay_file], {})
            assert relay.stdout is not None
            if relay.stdout.readline() != "ready\n":
                raise Unavailable(f"no TAP devices: {relay.stdout.read()}")
        for rank, address in enumerate(self.addresses):
            name = f"{self.prefix}-{address}"
            self.add_namespace(name)
            if delay is None:
                ip(f"{on_switch} link add name port{rank} type veth peer name wire{rank}")
            ip(f"{on_switch} link set port{rank} mtu {MTU} master bridge0 up")
            ip(f"{on_switch} link set wire{rank} netns {name}")
            ip(f"-n {name} address add {address}/24 dev wire{rank}")
            ip(f"-n {name} link set wire{rank} mtu {MTU} up")

    def mpirun(self, *command: object) -> "subprocess.Popen[str]":
        """Starts a rank in each namespace, which Open MPI takes for a machine of its own."""
        shell = self.folder / "remote-shell"
        shell.write_text(
            '#!/bin/sh\nhost=$1; shift\nexec ip netns exec "$NETWORK_PREFIX-$host" unshare --uts '
            'sh -c "hostname node${host##*.}; $*"\n'
        )
        shell.chmod(0o700)
        settings = {
            "plm": "rsh",
            "plm_rsh_agent": shell,
            "plm_rsh_no_tree_spawn": 1,
            "routed": "direct",
            "pml": "ob1",
            "btl": "self,tcp",
            "btl_tcp_if_include": f"{SUBNET}.0/24",
            "oob_tcp_if_include": f"{SUBNET}.0/24",
            "orte_tmpdir_base": self.folder,
            "hwloc_base_binding_policy": "none",
            "mpi_yield_when_idle": 1,
        }
        environment = {f"OMPI_MCA_{name}": str(value) for name, value in settings.items()} | {
            "HWLOC_COMPONENTS": "-gl,-opencl",
            "LINK_DELAY_FILE": str(self.delay_file),
            "NETWORK_PREFIX": self.prefix,
            "TERCET_THREADS": "1",
            "OMP_NUM_THREADS": "1",
        }
        options = ["--allow-run-as-root", "--host", ",".join(self.addresses), "-n", self.ranks]
        return self.start(["mpirun", *options, *command], environment)

    def cut(self, rank: int) -> None:
        """Drops all frames from and to that rank, without a word to either side."""
        ip(f"-n {self.switch} link set port{rank} nomaster")

    def processes(self, namespace: str) -> list[int]:
        return [int(pid) for pid in ip(f"netns pids {namespace}").split()]

    def remove(self) -> None:
        self.janitor.communicate()
        for child in self.children:
            with child:
                child.kill()


@contextlib.contextmanager
def bridged(ranks: int, delay: float | None = None) -> Iterator[Network]:
    """Without a delay, in seconds, the links are veth pairs. All is removed at the end."""
    for program in ("ip", "unshare", "hostname", "mpirun", "orted"):
        if not shutil.which(program):
            raise Unavailable(f"{program} is not installed")
    network = Network(ranks, Path(tempfile.mkdtemp(prefix="tercet-")))
    try:
        network.build(delay)
        yield network
    finally:
        network.remove()


def open_tap(name: str) -> int:
    tap = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), TAP_WITHOUT_HEADER))
    return tap


def relay(ranks: int, delay_file: str) -> None:
    """Holds back each frame that a rank sends. Those that it receives pass at once."""
    to_port = {open_tap(f"wire{rank}"): open_tap(f"port{rank}") for rank in range(ranks)}
    to_wire = {port: wire for wire, port in to_port.items()}
    setting = os.open(delay_file, os.O_RDONLY)
    held: deque[tuple[float, int, bytes]] = deque()
    print("ready", flush=True)

    def deliver(tap: int, frame: bytes) -> None:
        with contextlib.suppress(OSError):  # a device that is down drops it
            os.write(tap, frame)

    while True:
        pause = max(0, held[0][0] - time.monotonic()) if held else None
        for tap in select.select([*to_port, *to_wire], [], [], pause)[0]:
            frame = os.read(tap, 2 * MTU)
            if tap in to_wire:
                deliver(to_wire[tap], frame)
            else:
                (delay,) = struct.unpack("d", os.pread(setting, 8, 0))
                held.append((time.monotonic() + delay, to_port[tap], frame))
        while held and held[0][0] <= time.monotonic():
            deliver(*held.popleft()[1:])


if __name__ == "__main__":
    relay(int(sys.argv[1]), sys.argv[2])
