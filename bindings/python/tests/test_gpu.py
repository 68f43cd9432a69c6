"""Device arrays stay where they are, and keep their place in their stream."""

import numpy as np
import pytest

import recore
from helpers import assert_close, assert_same, count_boxes

# About 50 ms, far longer than a call takes to queue its work.
CYCLES = 100_000_000
SPIN = """
extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}
"""


class CuPyStream:
    def __init__(self, cupy):
        self.stream = self.current = cupy.cuda.Stream(non_blocking=True)
        self.spin = cupy.RawKernel(SPIN, "spin")

    def delay(self):
        self.spin((1,), (1,), (np.int64(CYCLES),))

    def is_idle(self):
        return self.stream.done


class TorchStream:
    def __init__(self, torch):
        self.stream = torch.cuda.Stream()
        self.current = torch.cuda.stream(self.stream)
        self.delay = lambda: torch.cuda._sleep(CYCLES)
        self.is_idle = self.stream.query


@pytest.fixture
def side(gpu_package):
    """A stream that does not wait for the default one, made current."""
    stream = (CuPyStream if gpu_package.name == "cupy" else TorchStream)(gpu_package.module)
    with stream.current:
        yield stream
    stream.stream.synchronize()


def late(side, array, pixels):
    """Fills `array` with `pixels` only after a delay, which work on another stream would miss."""
    array[...] = 0
    side.stream.synchronize()
    side.delay()
    array[...] = pixels
    return array


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_tv_is_queued_on_the_current_stream_without_a_wait(gpu_package, side, noise, dtype):
    pixels = noise(128, 128)
    given, image = (gpu_package.put(pixels.astype(dtype)) for _ in range(2))
    # The first time round loads kernels and fills memory pools, which may wait.
    for _ in range(2):
        result = None
        result = recore.tv_denoise(late(side, image, given), 0.1, max_num_iter=5)
        has_waited = side.is_idle()
    assert not has_waited
    assert recore.last_backend() == "cuda"
    expected = recore.tv_denoise(pixels, 0.1, max_num_iter=5, backend="cpu")
    assert_close(gpu_package.get(result), expected)


def test_the_other_jobs_follow_the_current_stream(gpu_package, side, rng):
    pixels = rng.integers(0, 3, (40, 50, 3), dtype=np.uint8) * 60
    given, image = gpu_package.put(pixels), gpu_package.put(pixels)
    for _ in range(2):
        counts = recore.box_count(late(side, image, given)).counts
        assert_same(gpu_package.get(counts), count_boxes(pixels))
        filtered = recore.srad(late(side, image, given), 5, channel_axis=-1)
        expected = recore.srad(pixels, 5, channel_axis=-1, backend="cpu")
        assert_close(gpu_package.get(filtered), expected)
        blended = recore.poisson_blend(given[:20], late(side, image, given), num_iter=4)
        expected = recore.poisson_blend(pixels[:20], pixels, num_iter=4, backend="cpu")
        assert_same(gpu_package.get(blended), expected)


def test_cupy_12_takes_no_device_for_its_current_stream(cupy, noise, monkeypatch):
    pixels, current_stream = noise(20, 30), cupy.cuda.get_current_stream
    image = cupy.asarray(pixels)
    with monkeypatch.context() as patch:
        patch.setattr(cupy.cuda, "get_current_stream", lambda: current_stream())
        result = recore.tv_denoise(image, 0.1)
    assert_close(result.get(), recore.tv_denoise(pixels, 0.1, backend="cpu"))


def test_cupy_arrays_are_not_copied(cupy, noise):
    image = cupy.asarray(noise(256, 256))
    out, pool = cupy.empty_like(image), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        recore.tv_denoise(image, 0.1, out=out)
        assert pool.total_bytes() == 0
        result = recore.tv_denoise(image, 0.1)
        assert pool.total_bytes() == image.nbytes
    assert_same(result.get(), out.get())


def test_tensors_are_not_copied(torch_cuda, noise):
    image = torch_cuda.from_numpy(noise(256, 256)).cuda()
    out = torch_cuda.empty_like(image)
    torch_cuda.cuda.reset_peak_memory_stats()
    before = torch_cuda.cuda.max_memory_allocated()
    recore.tv_denoise(image, 0.1, out=out)
    assert torch_cuda.cuda.max_memory_allocated() == before
    assert_close(out.cpu().numpy(), recore.tv_denoise(image.cpu().numpy(), 0.1, backend="cpu"))


def test_host_and_device_do_not_mix(gpu_package, noise):
    pixels = noise(8, 8)
    with pytest.raises(TypeError, match="out is a NumPy array"):
        recore.tv_denoise(gpu_package.put(pixels), 0.1, out=pixels)
    with pytest.raises(ValueError, match="image is device memory"):
        recore.tv_denoise(gpu_package.put(pixels), 0.1, backend="cpu")


def test_arrays_outlive_the_release_of_memory(gpu_package, noise):
    image = gpu_package.put(noise(64, 64))
    before = recore.tv_denoise(image, 0.1)
    recore.release_memory()
    assert_same(gpu_package.get(recore.tv_denoise(image, 0.1)), gpu_package.get(before))


def test_a_host_volume_beyond_the_limit_is_streamed(gpu, noise):
    volume = noise(256, 64, 64)
    settings = {"max_num_iter": 20, "backend": "cuda"}
    streamed = recore.tv_denoise(volume, 0.1, device_memory_limit=4 * volume.nbytes, **settings)
    assert_same(streamed, recore.tv_denoise(volume, 0.1, **settings))
    with pytest.raises(MemoryError):
        recore.tv_denoise(volume, 0.1, device_memory_limit=1, **settings)
