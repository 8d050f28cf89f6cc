"""Users' kernels with options, from binaries and in special launches; and graphs."""

import ctypes
import os
import re

import numpy as np
import pytest

import tercet as tc
from tercet.runtime import Graph, Kernel

SCALE = """
extern "C" __global__ void scale(const float* x, float* y, float by, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = by * x[i];
}"""
SCALE_WGSL = """
struct Numbers { by: f32, n: i32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> s: Numbers;
@compute @workgroup_size(32)
fn scale(@builtin(global_invocation_id) id: vec3u) {
  if i32(id.x) < s.n { y[id.x] = s.by * x[id.x]; }
}"""
ONE_WARP = {"groups": 1, "threads": 32}


@pytest.fixture(params=["here", "isolated"])
def cuda(device, request):
    if device.kind != "cuda":
        pytest.skip("needs CUDA")
    if request.param == "here":
        yield device
        return
    with tc.runtime.Supervisor(device) as gpu:
        yield gpu.device


@pytest.fixture(scope="module")
def binaries(device):
    """SCALE as NVRTC gives it."""
    if device.kind != "cuda":
        pytest.skip("needs CUDA")
    (found,) = (dict(d.properties) for d in tc.device_report() if d.name == device.name)
    nvrtc = ctypes.CDLL(os.environ.get("TERCET_NVRTC", f"libnvrtc.so.{found['nvrtc'][:2]}"))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), SCALE.encode(), b"scale.cu", 0, None, None)
    nvrtc.nvrtcAddNameExpression(program, b"scale")
    option = ctypes.c_char_p(f"-arch={found['architecture']}".encode())
    assert nvrtc.nvrtcCompileProgram(program, 1, ctypes.byref(option)) == 0
    made = {}
    for form in "PTX", "CUBIN":
        getattr(nvrtc, f"nvrtcGet{form}Size")(program, ctypes.byref(size))
        room = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{form}")(program, room)
        made[form] = room.raw
    return made


def vectors(device):
    return (tc.asarray(np.float32(v), device=device) for v in ([1, 2, 3], [0, 0, 0]))


def test_options_and_headers_reach_the_compiler_and_its_cache(cuda):
    text = '#include "my/step.h"\n__global__ void put(WORD* x) { x[0] = STEP + START; }'
    x = tc.asarray(np.int32([0]), device=cuda)
    for step, start in (1, 10), (2, 10), (2, 20):
        options = ["-DWORD=int", f"-DSTART={start}", "-std=c++17"]
        headers = {"my/step.h": f"#define STEP {step}"}
        Kernel(cuda, text, "put", options=options, headers=headers).launch(x, **ONE_WARP)
        assert x.tolist() == [start + step]
    with pytest.raises(tc.CompileError, match="my/step"):
        Kernel(cuda, text, "put", options=options)
    for bad in {"options": "-DT"}, {"options": ["\0"]}, {"headers": [1]}, {"headers": {"a": 1}}:
        with pytest.raises(tc.ArgumentError, match=r"option|header"):
            Kernel(cuda, text, "put", **bad)


def test_a_header_in_a_folder_is_read_again(device, tmp_path):
    if device.kind != "cuda":
        pytest.skip("needs CUDA")
    text = "#include <value.h>\n__global__ void put(int* x) { x[0] = VALUE; }"
    x = tc.asarray(np.int32([0]), device=device)
    for value in 1, 2:
        (tmp_path / "value.h").write_text(f"#define VALUE {value}\n")
        Kernel(device, text, "put", options=[f"-I{tmp_path}"]).launch(x, **ONE_WARP)
        assert x.tolist() == [value]


def test_nvidias_headers_are_found(device):
    if device.kind != "cuda" or not os.path.exists("/usr/local/cuda/include/cooperative_groups.h"):
        pytest.skip("needs CUDA and its toolkit")
    text = """
#ifdef __CUDACC_RTC__
#include <cooperative_groups.h>
#include <cuda_fp16.h>
static_assert(sizeof(__half2) == 4);
#endif
__global__ void put(int* x) { x[0] = 1; }"""
    x = tc.asarray(np.int32([0]), device=device)
    Kernel(device, text, "put").launch(x, **ONE_WARP)
    assert x.tolist() == [1]


@pytest.mark.parametrize("form", ["PTX", "CUBIN"])
def test_a_binary_is_launched_and_its_arguments_are_checked(cuda, binaries, form, tmp_path):
    x, y = vectors(cuda)
    (tmp_path / "scale").write_bytes(binaries[form])
    for binary in binaries[form], tmp_path / "scale":
        kernel = Kernel.from_binary(cuda, binary, "scale")
        kernel.launch(x, y, -2.0, 3, **ONE_WARP)
        assert y.tolist() == [-2, -4, -6]
    for message, arguments in {
        "takes 4 arguments": (x, y, 2.0),
        "argument 3 is an array": (x, y, x, 3),
        "argument 4": (x, y, 2.0, 1 << 40),
    }.items():
        with pytest.raises(tc.ArgumentError, match=message):
            kernel.launch(*arguments, **ONE_WARP)

    typed = Kernel.from_binary(cuda, binary, "scale", signature="const float*, float*, float, int")
    typed.launch(x, y, 3, 3, **ONE_WARP)
    assert y.tolist() == [3, 6, 9]
    with pytest.raises(tc.ArgumentError, match="argument 1 is int32"):
        typed.launch(tc.empty(3, dtype="int32", device=cuda), y, 3, 3, **ONE_WARP)
    with pytest.raises(tc.ArgumentError, match="not that of the binary"):
        Kernel.from_binary(cuda, binary, "scale", signature="float*, float*, double, int")


def test_ptx_tells_floats_from_integers(device, binaries):
    text = binaries["PTX"].rstrip(b"\0").decode()
    if ".param .f32" not in text:
        pytest.skip("this PTX has no types")
    x, y = vectors(device)
    kernel = Kernel.from_binary(device, text, "scale")
    kernel.launch(x, y, 2, 3, **ONE_WARP)
    assert y.tolist() == [2, 4, 6]
    with pytest.raises(tc.ArgumentError, match="argument 4 is a float"):
        kernel.launch(x, y, 2, 3.0, **ONE_WARP)


def test_a_bad_binary_leaves_the_device_usable(cuda, binaries):
    cut_short = b"\x7fELF" + b"\xff" * 80, b"\x50\xed\x55\xba" + b"\xff" * 20
    for binary in b"", ".version 8.0\nnonsense that goes on", *cut_short:
        with pytest.raises(tc.CompileError, match="cannot be loaded"):
            Kernel.from_binary(cuda, binary, "scale")
    with pytest.raises(tc.ArgumentError, match="no kernel absent"):
        Kernel.from_binary(cuda, binaries["CUBIN"], "absent")
    with pytest.raises(tc.ArgumentError, match="binary must be"):
        Kernel.from_binary(cuda, 3, "scale")
    assert cuda.generation == 0


def test_the_blocks_of_a_cooperative_launch_wait_for_each_other(cuda):
    text = """
__global__ void meet(int* arrived, int* seen, int blocks) {
  if (threadIdx.x != 0) return;
  atomicAdd(arrived, 1);
  for (int i = 0; i < 100000 && atomicAdd(arrived, 0) < blocks; ++i) __nanosleep(100);
  seen[blockIdx.x] = atomicAdd(arrived, 0);
}"""
    kernel = Kernel(cuda, text, "meet")
    arrived, seen = (tc.asarray(np.zeros(n, np.int32), device=cuda) for n in (1, 4))
    kernel.launch(arrived, seen, 4, groups=4, threads=32, cooperative=True)
    assert seen.tolist() == [4] * 4
    with pytest.raises(tc.ArgumentError, match="at once"):
        kernel.launch(arrived, seen, 0, groups=1 << 20, threads=32, cooperative=True)


def test_the_blocks_of_a_cluster_run_together(cuda):
    text = """
__global__ void swap(int* x, int* y) {
  x[blockIdx.x] = blockIdx.x;
#ifdef __CUDA_ARCH__
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#endif
#else
  emulator::host->cluster_barrier();
#endif
  y[blockIdx.x] = x[blockIdx.x ^ 1];
}"""
    kernel = Kernel(cuda, text, "swap")
    x, y = (tc.asarray(np.full(4, -1, np.int32), device=cuda) for _ in range(2))
    try:
        kernel.launch(x, y, groups=4, threads=32, cluster=2)
    except tc.Unsupported as error:
        pytest.skip(str(error))
    assert y.tolist() == [1, 0, 3, 2]
    for groups, cluster in (4, 3), (64, 64), (4, 0), (4, (1, 1, 1, 1)):
        with pytest.raises(tc.ArgumentError, match="cluster"):
            kernel.launch(x, y, groups=groups, threads=32, cluster=cluster)


def test_other_devices_refuse_what_only_cuda_has(device):
    if device.kind == "cuda":
        device = tc.Device("cpu")
    refusals = [
        lambda: Kernel.from_binary(device, b"PTX", "scale"),
        lambda: Kernel(device, SCALE_WGSL, "scale", options=["-DN=1"]),
    ]
    if device.kind == "webgpu":
        launch, arguments = Kernel(device, SCALE_WGSL, "scale").launch, (*vectors(device), 1, 3)
        refusals.append(lambda: launch(*arguments, groups=1, cooperative=True))
        refusals.append(lambda: launch(*arguments, groups=2, cluster=2))
    for refusal in refusals:
        with pytest.raises(tc.Unsupported, match="only CUDA"):
            refusal()


def test_a_graph_takes_new_scalars(device):
    x, _ = vectors(device)
    calls = []

    def work(by, shift):
        calls.append(by.dtype)
        return by * x + shift

    graph = Graph(device, work, np.float32(2), shift=np.float32(1))
    assert graph.result.tolist() == [3, 5, 7]
    assert graph.replay(3).tolist() == [4, 7, 10]
    assert graph.replay(shift=0.5).tolist() == [3.5, 6.5, 9.5]
    for scalars, named in ((1, 2), {}), ((), {"other": 1}), ((1j,), {}), (("1",), {}):
        with pytest.raises(tc.ArgumentError):
            graph.replay(*scalars, **named)
    assert graph.replay().tolist() == [3.5, 6.5, 9.5] and calls == [tc.float32]
    with pytest.raises(tc.ArgumentError, match="read-only"):
        Graph(device, lambda by: by.fill(0), np.float32(1))


def check_scalars_by_value(device):
    text, grid = (SCALE, ONE_WARP) if device.kind == "cuda" else (SCALE_WGSL, {"groups": 1})
    kernel = Kernel(device, text, "scale")
    x, y = vectors(device)

    def work(by, n):
        y.fill(0)
        kernel.launch(x, y, by, n, **grid)

    graph = Graph(device, work, np.float32(2), 3)
    graph.replay(5, 2)
    first = y.copy()
    graph.replay(-1)
    assert (first.tolist(), y.tolist()) == ([5, 10, 0], [-1, -2, 0])
    for count in 1.5, 1 << 40:
        with pytest.raises(tc.ArgumentError):
            graph.replay(7, count)
    outer = Graph(device, lambda: graph.replay(4))
    graph.replay(1, 3)
    outer.replay()
    assert y.tolist() == [4, 8, 0]
    graph.replay()
    assert y.tolist() == [1, 2, 3]


def test_a_cuda_kernel_takes_a_graphs_scalars_by_value(cuda):
    check_scalars_by_value(cuda)


def test_a_wgsl_kernel_takes_a_graphs_scalars_by_value(device):
    if device.kind != "webgpu":
        pytest.skip("needs WebGPU")
    check_scalars_by_value(device)


def test_graphs_nest(device):
    x, total = vectors(device)
    step = Graph(device, lambda: total.__iadd__(x))

    def twice_and_double():
        step.replay()
        step.replay()
        return Graph(device, lambda: total + total).result

    outer = Graph(device, twice_and_double)
    assert outer.size == 3 * step.size and outer.result.tolist() == [6, 12, 18]
    step = None
    x.fill(1)
    assert outer.replay().tolist() == [10, 16, 22]
    dot = outer.to_dot()
    assert dot.startswith("digraph") and dot.count("subgraph cluster_") == 3
    assert len(re.findall(r"n\d+ \[label=\"add", dot)) == outer.size == dot.count("->") + 1
    if device.kind != "cpu":
        on_cpu = Graph("cpu", lambda: None)
        with pytest.raises(tc.Unsupported, match="runs on cpu"):
            Graph(device, on_cpu.replay)


def test_an_inner_graphs_failed_check_is_raised_by_the_outer_one(device, put):
    x, index = put(np.float32([1, 2, 3])), put(np.int32([0]))
    inner = Graph(device, lambda: x[index])
    outer = Graph(device, inner.replay)
    index.fill(2)
    assert outer.replay().tolist() == [3]
    index.fill(9)
    with pytest.raises(tc.ArgumentError):
        outer.replay().numpy()


def test_a_kernels_name_stays_text_in_dot(device):
    if device.kind != "cuda":
        pytest.skip("needs CUDA")
    text = "template <int N> __global__ void put(int* x) { x[0] = N; }"
    kernel = Kernel(device, text, r'put<sizeof("\"]; a -> b &lt;")>')
    x = tc.empty(1, dtype="int32", device=device)
    dot = Graph(device, lambda: kernel.launch(x, **ONE_WARP)).to_dot()
    assert r'[label="launch\nput<sizeof(\"\\\"]; a -> b &amp;lt;\")>"];' in dot
