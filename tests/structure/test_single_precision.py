"""Most GPUs run float64 at 1/32 to 1/64 of float32, so narrower kernels must not use it."""

import ctypes
import re
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[2] / "src"

# NVIDIA's sinf, cosf and tanf reduce an argument past 10^5, and only such a one, with a single
# float64 product.
REDUCTION = r"cvt\.rn\.f64\.s64.*\s+mul(\.rn)?\.f64.*0d3BF921FB54442D19;\s+cvt\.rn\.f32\.f64"

CHAIN = "Chain<1, Load<&Args::input0, f16>, Betainc<0, 0, 0>, Cast<1, float>, Apply<exp_map, 2, 2>>"
LOOPS = "i64 count; int rank; ShapeArg shape;"
# A kernel file, the members of its kernels' argument as the launcher declares them, and instances.
KERNELS = {
    "maps": (
        "arrays/elementwise",
        LOOPS + "TensorArg out, a, b; NarrowLoops narrow;",
        [
            *(f"copy<{b}, {a}, 1>" for a in ("float", "i32", "u64") for b in ("f16", "bf16")),
            *(f"copy<{b}, bf16, 1>" for b in ("f16", "i64", "c64")),
            "map<bf16, add_map, 8>",
        ],
    ),
    "reductions": (
        "arrays/elementwise",
        "MatrixArg a; SpanArg out; i64 chunk;",
        ["reduce<float, sum_reduction, 32>", "reduce<f16, max_reduction, 32>"],
    ),
    "fused": (
        "arrays/fused",
        LOOPS + "TensorArg input0; MatrixArg a; SpanArg out; i64 chunk;",
        [
            f"fused_map<float, u32, {CHAIN}>",
            f"fused_reduce<float, u32, {CHAIN}, sum_reduction, 32>",
        ],
    ),
    "accumulate": (
        "selection/accumulate",
        "MatrixArg values; SpanArg exponents, carries, carry_exponents, out, out_exponents;"
        "i64 chunk, runs; bool any_order;",
        [
            "accumulate_columns<c64, true, true, false>",
            "accumulate_tiles<float, true, true, false>",
        ],
    ),
    "random": (
        "random/random",
        "DrawPlan plan; SpanArg seed, a, b, out; i64 units, held; RealArg scale, shift;",
        [f"draw<float, {number}, 0>" for number in (*range(1, 6), *range(7, 15))],
    ),
    "convert": (
        "sparse/convert",
        "RealArg drop_below; MatrixArg dense; SpanArg masks, counts;",
        ["mark_rows<float>", "mark_columns<f16>"],
    ),
    "determinant": (
        "factor/determinant",
        "MatrixArg lu; SpanArg swaps, value, logarithm;",
        ["determinant<float>", "determinant<c64>"],
    ),
    "fourier": (
        "fourier/fourier",
        "MatrixArg source, out; SpanArg roots, stage_roots, weights_in, weights_out; RealArg scale;"
        "i64 lines, spacing, done, mirrored;"
        "bool real_in, real_out, conjugate_in, conjugate_out, reads_across, writes_across;",
        ["fourier_pass<c64, 60, 16>"],
    ),
    "gemm": (
        "dense/gemm_small",
        "MatrixArg a, b, c, bias; SpanArg partials; Constant alpha, beta; int activation;"
        "i64 first_diagonal, last_diagonal, splits, split_depth; bool aligned;",
        ["gemm_small<float>"],
    ),
    "dots": (
        "dense/dots",
        "MatrixArg a, b, c, bias; SpanArg partials; Constant alpha, beta; int activation, lanes;"
        "i64 first_diagonal, last_diagonal, splits, split_depth; bool adjacent, aligned_runs;",
        ["join_splits<f16>", "gemm_dots<f16, f16, 8>"],
    ),
    "lengths": (
        "arrays/lengths",
        "RealArg low, high, up, down; MatrixArg a, b; SpanArg values, partials, out;"
        "i64 length, splits, split_length; int lanes; bool adjacent;",
        ["sum_squares<float>", "join_squares<float>", "distances<float, true, true, false>"],
    ),
    "softmax": (
        "arrays/softmax",
        "SpanArg values, out; i64 lines; int length, lanes; bool adjacent;",
        ["softmax<float, false>", "softmax<float, true>"],
    ),
    "precondition": (
        "precondition/precondition",
        "SparseArg a, graph; RealArg gain, keep, recall, threshold, damping; i64 rows;"
        "SpanArg b, scale, y, z, out, out_offsets, roots, strongest, near_null;",
        ["relax_vectors<float>", "select_strong<float, i32>", "smooth_prolongator<float, i32>"],
    ),
}

# A half type is computed in float32, so it stands for both.
EVERY_MAP = """
#include "backend/math/elementwise_functions.hpp"
namespace tercet::detail {
template <class Op, class T>
void run(void* data) {
  if constexpr (takes_type<T>(Op::takes)) {
    const T* in = static_cast<T*>(data);
    *static_cast<decltype(Op::apply(*in, *in))*>(data) = Op::apply(in[0], in[1]);
  }
}
#define KERNEL(name, ...)                                      \\
  extern "C" __global__ void kernel_##name(void* a, void* b) { \\
    run<name##_map, f16>(a);                                   \\
    run<name##_map, c64>(b);                                   \\
  }
TERCET_MAPS(KERNEL)
}
"""


@pytest.fixture(scope="module")
def doubles_in():
    """Compiles a source for a consumer card, and names its functions that compute in float64."""
    try:
        nvrtc = ctypes.CDLL("libnvrtc.so.13")
    except OSError:
        pytest.skip("NVRTC 13 is not installed")

    def text_of(program, what):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    def find(source):
        flags = ["--std=c++20", "-arch=compute_86", "-default-device", f"-I{SOURCES}"]
        options = (ctypes.c_char_p * len(flags))(*(flag.encode() for flag in flags))
        program = ctypes.c_void_p()
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"test.cu", 0, None, None)
        status = nvrtc.nvrtcCompileProgram(program, len(flags), options)
        assert (status, text_of(program, "ProgramLog")) == (0, "")
        ptx = re.sub(REDUCTION, "", text_of(program, "PTX"))
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
        functions = re.split(r"\.(?:entry|func) ", ptx)[1:]
        assert functions
        return [text.partition("\n")[0] for text in functions if re.search(r"\w\.f64", text)]

    return find


def launchers(file, members, instances):
    kernels = "\n".join(
        f'extern "C" __global__ void {re.sub(r"[<>,&: ]+", "_", instance)}('
        f"const __grid_constant__ Args args) {{ {instance}(args); }}"
        for instance in instances
    )
    return f"""#include "backend/cuda/{file}.cu"
namespace tercet::detail::cuda {{
struct Args {{ {members} }};
{kernels}
}}"""


def test_no_elementwise_function_of_a_narrow_type_uses_float64(doubles_in):
    assert doubles_in(EVERY_MAP) == []


@pytest.mark.parametrize("group", KERNELS)
def test_no_kernel_of_a_narrow_type_uses_float64(doubles_in, group):
    assert doubles_in(launchers(*KERNELS[group])) == []


def test_a_kernel_that_uses_float64_is_found(doubles_in):
    file, members, _ = KERNELS["maps"]
    assert len(doubles_in(launchers(file, members, ["copy<f16, double, 1>"]))) == 1
