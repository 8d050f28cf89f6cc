import pickle

import numpy as np
import pytest

import tercet as tc

MISUSES = [
    ("cannot multiply", lambda x: x @ x),
    ("do not broadcast", lambda x: x + x.T),
    ("dtype must be one of", lambda x: x.astype("float7")),
    ("device must be", lambda x: x.to_device(3)),
    ("abacus", lambda x: x.to_device("abacus")),
    ("shape must be an integer", lambda x: tc.zeros((2.5, 1))),
    ("axis", lambda x: x.sum(axis=2)),
    ("within 64 bits", lambda x: x + 10**30),
    ("holds numbers", lambda x: tc.sum(None)),
    ("holds numbers", lambda x: tc.asarray(["a"])),
    ("cannot make an array", lambda x: tc.asarray([[1], [2, 3]])),
    ("no mask", lambda x: tc.asarray(np.ma.array([1, 2], mask=[0, 1]))),
    ("toarray", lambda x: tc.linalg.qr(tc.sparse.asarray(x))),
    ("mode must be 'reduced'", lambda x: tc.linalg.qr(x, mode="raw")),
    ("out must be a Tercet array", lambda x: tc.matmul(x, x.T, out=[0.0])),
    ("alpha must be a number", lambda x: tc.matmul(x, x.T, alpha="2")),
    ("unknown sparse format", lambda x: tc.sparse.asarray(x, format="xyz")),
    ("step other than 0", lambda x: x[::0]),
    ("path must be", lambda x: tc.io.save(x, "x.npy")),
    ("has no __dlpack__", lambda x: tc.from_dlpack([1])),
]


@pytest.mark.parametrize(("message", "misuse"), MISUSES)
def test_misuse_is_an_argument_error_with_the_cause(put, message, misuse):
    with pytest.raises(tc.ArgumentError, match=message) as caught:
        misuse(put(np.ones((2, 3))))
    assert isinstance(caught.value, ValueError)


def test_running_out_of_memory_leaves_the_device_usable(device):
    with pytest.raises(MemoryError) as caught:
        tc.empty(2**55, device=device)
    assert isinstance(caught.value, tc.OutOfMemory)
    assert float(tc.ones(4, device=device).sum()) == 4


def test_errors_survive_pickling(put, tmp_path):
    failures = [
        lambda: tc.linalg.cholesky(put([[4.0, 6.0], [6.0, 5.0]])),
        lambda: tc.io.load(tmp_path / "absent.npy"),
        lambda: put([1])[5],
    ]
    for fail in failures:
        with pytest.raises(tc.Error) as caught:
            fail()
        error = caught.value
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
