"""What each rank of `test_dist.py` runs: dist_ranks.py DEVICE [--alone] [--nccl]."""

import sys
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import tercet as tc
from tercet import dist
from tercet.sparse import linalg


def own_rows(comm, whole):
    return whole[dist.Partition.even(whole.shape[0], comm.size).range(comm.rank)]


def poisson(n):
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))
    return sp.csr_array(sp.kronsum(line, line))


def check_collectives(comm, rng):
    shares = rng.integers(-99, 99, (comm.size, 2 * comm.size, 3))
    for dtype in ("int8", "int32", "uint32", "int64", "uint64", "float32", "float64", "bool"):
        parts = shares.astype(dtype)
        joins = {"sum": np.add, "max": np.maximum, "min": np.minimum, "prod": np.multiply}
        for op, join in joins.items():
            if op == "prod":
                parts = (shares % 3 + shares % 2).astype(dtype)  # so that floats stay exact
            want = join.reduce(parts, dtype=dtype)
            got = comm.reduce(parts[comm.rank], op, root=comm.size - 1)
            assert (got is None) == (comm.rank < comm.size - 1)
            if got is not None:
                assert_array_equal(got.numpy(), want, strict=True)
            assert_array_equal(comm.all_reduce(parts[comm.rank], op).numpy(), want, strict=True)
            got = comm.reduce_scatter(parts[comm.rank], op)
            assert_array_equal(got.numpy(), own_rows(comm, want), strict=True)
    own = shares[comm.rank] * 1j
    assert_array_equal(comm.all_reduce(own).numpy(), shares.sum(0) * 1j)
    assert_array_equal(comm.all_gather(own).numpy(), np.vstack(shares) * 1j)
    last = comm.size - 1
    got = comm.broadcast(own if comm.rank == last else None, root=last)
    assert_array_equal(got.numpy(), shares[last] * 1j)
    before, after = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
    assert_array_equal(comm.send_receive(own, after, before).numpy(), shares[before] * 1j)
    if comm.rank < last:
        comm.send(own, comm.rank + 1)
    if comm.rank > 0:
        assert_array_equal(comm.receive(before).numpy(), shares[before] * 1j)


def check_long_arrays(comm, rng):
    shares = rng.integers(-9, 9, (comm.size, 2100 * comm.size, 2)).astype(float)
    shares[-1, 7] = np.nan
    own = shares[comm.rank]
    assert_array_equal(comm.all_reduce(own[1:]).numpy(), shares.sum(0)[1:])
    assert_array_equal(comm.reduce_scatter(own, "min").numpy(), own_rows(comm, shares.min(0)))
    assert_array_equal(comm.all_gather(own).numpy(), np.vstack(shares))
    assert_array_equal(comm.broadcast(own).numpy(), shares[0])
    most = comm.reduce(own, "max")
    if comm.rank == 0:
        assert_array_equal(most.numpy(), shares.max(0))


def check_products_over_ranks(comm, rng):
    factors = rng.random((comm.size, 3)) + 1j * rng.random((comm.size, 3))
    assert_allclose(comm.all_reduce(factors[comm.rank], "prod").numpy(), factors.prod(0))
    x = tc.asarray(float(comm.rank), device=comm.device)
    gradient = tc.autodiff.grad(lambda x: comm.all_reduce(x, "prod") / comm.size)(x)
    assert_allclose(float(gradient), np.delete(np.arange(comm.size), comm.rank).prod())


def check_all_to_all(comm, rng):
    ranks, rank = range(comm.size), comm.rank
    even = rng.random((comm.size, comm.size, 2))
    assert_array_equal(comm.all_to_all(even[rank]).numpy(), even[:, rank])
    # An empty array has no derivative, so each rank keeps a row.
    counts = rng.integers(0, 3, (comm.size, comm.size)) + np.eye(comm.size, dtype=int)
    parts = [[rng.random((count, 2)) for count in row] for row in counts]
    sent, received = np.vstack(parts[rank]), np.vstack([parts[r][rank] for r in ranks])
    assert_array_equal(comm.all_to_all(sent, counts[rank]).numpy(), received)
    for r, part in enumerate(comm.all_to_all(parts[rank])):
        assert_array_equal(part.numpy(), parts[r][rank])

    x, y = (tc.asarray(each, device=comm.device) for each in (sent, received))
    f = partial(comm.all_to_all, counts=counts[rank])
    assert_array_equal(tc.autodiff.vjp(f, x)[1](y)[0].numpy(), sent)
    assert_array_equal(tc.autodiff.jvp(f, (x,), (x,))[1].numpy(), received)
    with pytest.raises(tc.ArgumentError, match="the counts of rank 0"):
        comm.all_to_all(sent, counts[rank] + (rank == 0))


def check_split(comm, rng):
    half = comm.split(comm.rank % 2, key=-comm.rank)
    members = list(range(comm.rank % 2, comm.size, 2))[::-1]
    assert (half.rank, half.size) == (members.index(comm.rank), len(members))
    assert (half.device, half.uses_nccl) == (comm.device, comm.uses_nccl)
    assert half.all_gather(comm.rank).tolist() == members
    others = comm.split(2**40 if comm.rank > 0 else None)
    assert (others is None) == (comm.rank == 0)
    if others is not None:
        assert others.all_gather(comm.rank).tolist() == list(range(1, comm.size))
    with pytest.raises(tc.ArgumentError, match="the color of rank 0 is negative"):
        comm.split(comm.rank - 1)


def check_products(comm, rng):
    a, b = (sp.random_array(s, density=0.1, format="csr", rng=rng) for s in [(50, 70), (70, 40)])
    left, right = (dist.Matrix(comm, own_rows(comm, m)) for m in (a, b))
    assert (left.shape, left.nnz, left.dtype) == (a.shape, a.nnz, a.dtype)
    assert left.column_partition == right.row_partition
    for x in (rng.random(70), rng.random((70, 5))):
        y = left @ dist.Vector(comm, own_rows(comm, x))
        assert_allclose(y.gather().numpy(), a @ x, rtol=1e-13)
        assert_allclose(float(dist.norm(y)), np.linalg.norm(a @ x), rtol=1e-13)
        assert_allclose(dist.inner(y, y).numpy(), (a @ x).T @ (a @ x), rtol=1e-13)
    product = (left @ right).local_rows().toarray().numpy()
    assert_allclose(product, own_rows(comm, (a @ b).toarray()), rtol=1e-13)


def check_qr(comm, rng):
    a = rng.standard_normal((90, 7))
    q, r = dist.qr(dist.Vector(comm, own_rows(comm, a)))
    assert_allclose(abs(r.numpy()), abs(np.linalg.qr(a, mode="r")), atol=1e-13)
    assert_allclose(q.gather().numpy() @ r.numpy(), a, atol=1e-13)


def check_solvers(comm, rng):
    whole, b = poisson(16), rng.random(256)
    a = dist.Matrix(comm, own_rows(comm, whole))
    operator, block = a.as_operator(), a.diagonal_block
    for method, factor, m in [
        (linalg.cg, 1, linalg.multigrid(block, max_coarse=20)),
        (linalg.gmres, 1, linalg.block_jacobi(block, 16)),
        # An expression of a distributed operator is distributed too.
        (linalg.cg, 2, None),
    ]:
        scaled = operator if factor == 1 else factor * operator
        seen = []
        callback = seen.append if comm.rank == 0 else None
        x, info = method(scaled, own_rows(comm, b), rtol=1e-9, M=m, callback=callback)
        assert bool(seen) == (comm.rank == 0)
        assert info == 0
        assert_allclose(factor * whole @ comm.all_gather(x).numpy(), b, atol=1e-7)


def check_derivatives(comm, rng):
    ad = tc.autodiff

    def put(x):
        return tc.asarray(x, device=comm.device)

    def check(f, x, g, t, want_gradient, want_tangent):
        assert_allclose(ad.vjp(f, put(x))[1](put(g))[0].numpy(), want_gradient, atol=1e-13)
        assert_allclose(ad.jvp(f, (put(x),), (put(t),))[1].numpy(), want_tangent, atol=1e-13)

    rank = comm.rank
    x = rng.integers(0, 2, (comm.size, 5, 2)).astype(float)
    g, t = rng.random((2, *x.shape))
    wins = x == x.max(0)
    for op, share in {"sum": np.ones_like(x), "max": wins / wins.sum(0)}.items():
        tangent = (t * share).sum(0)
        f = partial(comm.all_reduce, op=op)
        check(f, x[rank], g[rank], t[rank], g.sum(0) * share[rank], tangent)
        f = partial(comm.reduce_scatter, op=op)
        own = own_rows(comm, g[0])
        check(f, x[rank], own, t[rank], g[0] * share[rank], own_rows(comm, tangent))
    own_x, own_t, own_sum = (own_rows(comm, each) for each in (x[0], t[0], g.sum(0)))
    check(comm.all_gather, own_x, g[rank], own_t, own_sum, t[0])

    a = sp.random_array((9, 5), density=0.6, format="csr", rng=rng) * (1 + 2j)
    matrix = dist.Matrix(comm, own_rows(comm, a))
    y = rng.random((9, 2)) * (2 - 1j)
    parts = (own_rows(comm, each + 0j) for each in (x[0], y, t[0], a.conj().T @ y, a @ t[0]))
    check(lambda x: (matrix @ dist.Vector(comm, x)).local, *parts)

    rows = tc.sparse.asarray(own_rows(comm, a), device=comm.device)
    with pytest.raises(tc.Unsupported, match="cannot be differentiated"):
        ad.vjp(lambda rows: dist.Matrix(comm, rows).local_rows(), rows)
    with pytest.raises(tc.Unsupported, match="only receives"):
        ad.vjp(lambda x: comm.send_receive(x, rank, rank), put(x[0]))
    if comm.size > 1:
        with pytest.raises(tc.ArgumentError, match="is being differentiated"):
            ad.vjp(lambda x: comm.all_reduce(x if rank == 0 else ad.stop_gradient(x)), put(x[0]))


def check_errors_of_all_ranks(comm, rng):
    a = dist.Matrix(comm, own_rows(comm, poisson(3)))
    with pytest.raises(tc.ArgumentError, match=r"a dist\.Vector or dist\.Matrix"):
        a @ np.ones(9)
    with pytest.raises(tc.ArgumentError, match="inner sizes 9 and"):
        a @ dist.Vector(comm, np.ones(10))
    with pytest.raises(KeyError), comm:
        raise KeyError
    assert int(comm.all_reduce(1)) == comm.size


def run_checks(comm):
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check(comm, np.random.default_rng(0))


def main(device, *flags):
    if "--alone" in flags:
        group = None
    else:
        from mpi4py import MPI

        group = MPI.COMM_WORLD
    # The ranks share few cores, so one may be far behind another.
    comm = dist.Communicator(group, device=device, nccl="--nccl" in flags or None, grace=60)
    run_checks(comm)
    assert ("mpi4py.MPI" in sys.modules) == (group is not None)
    print(f"{comm} passed, with{'' if comm.uses_nccl else 'out'} NCCL")


if __name__ == "__main__":
    main(*sys.argv[1:])
