"""Each side queues slow work before it writes, so a missing wait reads the old values."""

import pytest

import tercet as tc

SIZE = 1 << 20


class Torch:
    def __init__(self):
        self.module = pytest.importorskip("torch")
        if not self.module.cuda.is_available():
            pytest.skip("PyTorch has no CUDA device")
        self.stream = self.module.cuda.Stream()
        self.handle = self.stream.cuda_stream

    def on_stream(self):
        return self.module.cuda.stream(self.stream)

    def zeros(self, shape):
        return self.module.zeros(shape, device="cuda")

    def synchronize(self):
        self.module.cuda.synchronize()


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")
        self.stream = self.module.cuda.Stream(non_blocking=True)
        self.handle = self.stream.ptr

    def on_stream(self):
        return self.stream

    def zeros(self, shape):
        return self.module.zeros(shape, dtype="float32")

    def synchronize(self):
        self.module.cuda.Device().synchronize()


@pytest.fixture(params=[Torch, CuPy])
def peer(request):
    try:
        tc.Device("cuda")
    except tc.Unsupported as error:
        pytest.skip(f"cuda: {error}")
    return request.param()


@pytest.fixture(params=["default stream", "own stream"])
def stream(request, peer):
    return tc.Stream("cuda") if request.param == "own stream" else tc.Stream.current("cuda")


def keep_busy(square):
    for _ in range(8):
        square @ square


# The first round compiles kernels, which takes long enough to hide a race.
ROUNDS = (1, 2, 3)


def test_an_import_waits_for_the_producers_stream(peer, stream):
    theirs, square = peer.zeros(SIZE), peer.zeros((4096, 4096))
    peer.synchronize()
    for value in ROUNDS:
        with peer.on_stream(), stream:
            keep_busy(square)
            theirs += 1
            assert float(tc.from_dlpack(theirs).min()) == value


def test_an_export_makes_the_consumers_stream_wait(peer, stream):
    ours = tc.zeros(SIZE, dtype="float32", device="cuda")
    square = tc.zeros((4096, 4096), dtype="float32", device="cuda")
    for value in ROUNDS:
        with peer.on_stream(), stream:
            keep_busy(square)
            ours += 1
            assert float(peer.module.from_dlpack(ours).min()) == value


def test_strided_memory_is_shared_both_ways(peer):
    theirs = peer.zeros((4, 6))
    ours = tc.from_dlpack(theirs[:, 1::2])
    assert (ours.shape, ours.strides, ours.device) == ((4, 3), (24, 8), "cuda:0")
    ours[2, 1] = 5
    back = peer.module.from_dlpack(ours.T)
    back += 1
    assert float(theirs[2, 3]) == 6


def test_exported_memory_is_not_reused_under_the_consumer(peer):
    square = peer.zeros((4096, 4096))
    peer.synchronize()
    for value in ROUNDS:
        with peer.on_stream():
            theirs = peer.module.from_dlpack(tc.full(SIZE, value, dtype="float32", device="cuda"))
            keep_busy(square)
            smallest = theirs.min()
            del theirs
            tc.zeros(SIZE, dtype="float32", device="cuda")
            assert float(smallest) == value


def test_work_can_be_queued_on_the_other_librarys_stream(peer):
    theirs, square = peer.zeros(SIZE), peer.zeros((4096, 4096))
    peer.synchronize()
    with peer.on_stream(), tc.Stream("cuda", handle=peer.handle):
        ours = tc.from_dlpack(theirs)
        for value in ROUNDS:
            keep_busy(square)
            theirs += 1
            ours += 1
            assert float(theirs.min()) == 2 * value
