import os
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(device, monkeypatch, capsys):
    """Runs an example on the device under test, and gives what it prints."""

    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments), "--device", device.name])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def error_in(output):
    return float(re.search(r"relative error (\S+)", output)[1])


def triangles_of(matrix):
    graph = sp.coo_array(matrix)
    edges = sp.csr_array((graph.row != graph.col, graph.coords), shape=graph.shape)
    edges = (edges + edges.T).astype(np.int64)
    return ((edges @ edges) * edges).sum() // 6


def test_triangles_of_the_default_graph(run):
    ends = np.random.default_rng(0).integers(0, 2000, (2, 40000))
    want = triangles_of(sp.coo_array((np.ones(40000), ends), shape=(2000, 2000)))
    assert run("triangles") == f"2000 vertices, {want} triangles\n"


@pytest.mark.parametrize("name", ["email-Eu-core", "cora"])
def test_triangles_of_a_real_graph(run, matrices, name):
    path = matrices / f"{name}.mtx.gz"
    assert f" {triangles_of(scipy.io.mmread(path))} triangles" in run("triangles", path)


@pytest.mark.parametrize("example", ["galerkin", "pruned_layer"])
def test_an_example_is_accurate_on_its_default(run, example):
    assert error_in(run(example)) < 1e-5


@pytest.mark.parametrize("example", ["galerkin", "pruned_layer"])
def test_an_example_is_accurate_on_a_real_matrix(run, matrices, example):
    assert error_in(run(example, matrices / "1138_bus.mtx.gz")) < 1e-5


def test_a_half_precision_layer_is_rounded_once(run):
    assert error_in(run("pruned_layer", "--dtype", "float16")) < 2**-11


def test_streamed_batches_come_back_in_order(run):
    assert error_in(run("stream_batches", "--batches", 7, "--rows", 8, "--width", 16)) < 1e-5


def accuracy_in(output):
    return float(re.search(r"accuracy on the other vertices (\S+)", output)[1])


def test_a_graph_network_learns_the_communities_of_its_default(run):
    assert accuracy_in(run("graph_network")) > 0.9


def test_a_graph_network_learns_the_communities_of_a_real_graph(run, matrices):
    assert accuracy_in(run("graph_network", matrices / "cora.mtx.gz")) > 0.8


def test_a_conductivity_is_recovered_through_a_sparse_solve(run):
    assert error_in(run("conductivity", "--side", 12)) < 1e-2


def test_a_gaussian_process_finds_the_curve_and_the_noise(run):
    output = run("gaussian_process")
    assert error_in(output) < 0.05
    assert float(re.search(r"noise (\S+)", output)[1]) == pytest.approx(0.1, rel=0.1)


@pytest.mark.skipif("TERCET_TEST_SMALL" in os.environ, reason="it takes billions of operations")
def test_a_pretrained_resnet_matches_pytorch(run):
    for package in ("torch", "safetensors"):
        pytest.importorskip(package)
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except hub.errors.LocalEntryNotFoundError as error:
        pytest.skip(f"the model cannot be fetched: {error}")
    assert error_in(run("resnet")) < 1e-5
