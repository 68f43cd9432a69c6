"""Calls under PyTorch's and CuPy's stream capture, which must always survive them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import recore
from helpers import assert_same

MODES = ["global", "thread_local", "relaxed"]

JOBS_THAT_WAIT = {
    "tol": lambda image, picture, **more: recore.tv_denoise(image, 0.1, tol=1e-4, **more),
    "check_finite": lambda image, picture, **more: recore.tv_denoise(
        image, 0.1, check_finite=True, **more
    ),
    "return_info": lambda image, picture, **more: recore.tv_denoise(
        image, 0.1, return_info=True, **more
    )[0],
    "sb with tol": lambda image, picture, **more: recore.regularisers.sb_denoise(
        image, 0.1, tol=1e-4, **more
    ),
    "srad": lambda image, picture, **more: recore.srad(image, 3, **more),
    "blend": lambda image, picture, **more: recore.poisson_blend(picture[:20], picture, **more),
    "blend with a float mask": lambda image, picture, **more: recore.poisson_blend(
        picture, picture, image, **more
    ),
    "fit_box_counts": lambda image, picture, **more: np.array(
        recore.fit_box_counts(picture[0, :8, 0])
    ),
    "box_count": lambda image, picture, **more: recore.box_count(image, **more).counts,
}

FIRST_CALL = """
import recore, torch
image, graph = torch.rand(300, 200, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = recore.tv_denoise(image, 0.1)
graph.replay()
assert torch.equal(result, recore.tv_denoise(image, 0.1))
"""


@pytest.fixture(params=MODES)
def capture(request, gpu_package):
    """A context that captures the current stream. It gives a function that replays the graph."""
    module, mode = gpu_package.module, request.param

    @contextmanager
    def with_torch():
        graph = module.cuda.CUDAGraph()
        with module.cuda.graph(graph, capture_error_mode=mode):
            yield graph.replay

    @contextmanager
    def with_cupy():
        def replay():
            graph.launch(module.cuda.Stream.null)

        name = f"streamCaptureMode{mode.title().replace('_', '')}"
        with module.cuda.Stream() as stream:
            stream.begin_capture(getattr(module.cuda.runtime, name))
            try:
                yield replay
            finally:
                graph = stream.end_capture()

    return with_cupy if gpu_package.name == "cupy" else with_torch


@pytest.fixture
def host_arrays(noise):
    return noise(200, 170) + 0.5, (noise(200, 170, 3) * 200 + 1).astype(np.uint8)


def test_the_first_call_of_a_process_can_be_captured(torch_cuda):
    subprocess.run([sys.executable, "-c", FIRST_CALL], check=True)


@pytest.mark.parametrize("shape", [(300, 200), (20, 40, 50)])
def test_tv_is_replayed_on_new_pixels(gpu_package, capture, noise, shape):
    image, out = (gpu_package.put(np.zeros(shape, np.float32)) for _ in range(2))
    with capture() as replay:
        recore.tv_denoise(image, 0.1, max_num_iter=23, out=out, progress=lambda fraction: None)
    for _ in range(2):
        image[...] = gpu_package.put(noise(*shape))
        replay()
        expected = recore.tv_denoise(image, 0.1, max_num_iter=23)
        assert_same(gpu_package.get(out), gpu_package.get(expected))


def test_a_guided_regulariser_is_replayed_on_new_pixels(gpu_package, capture, noise):
    image, guide, out = (gpu_package.put(np.zeros((90, 70), np.float32)) for _ in range(3))
    with capture() as replay:
        recore.regularisers.dtv_denoise(image, 0.1, reference=guide, out=out)
    image[...], guide[...] = gpu_package.put(noise(90, 70)), gpu_package.put(noise(90, 70))
    replay()
    expected = recore.regularisers.dtv_denoise(image, 0.1, reference=guide)
    assert_same(gpu_package.get(out), gpu_package.get(expected))


@pytest.mark.parametrize("job", JOBS_THAT_WAIT.values(), ids=JOBS_THAT_WAIT)
def test_a_job_that_must_wait_is_refused(gpu_package, capture, host_arrays, job):
    arrays = [gpu_package.put(array) for array in host_arrays]
    replays = gpu_package.put(np.zeros(1, np.float32))
    with capture() as replay:
        with pytest.raises(ValueError, match="the stream is being captured"):
            job(*arrays)
        replays += 1
    replay()
    assert gpu_package.get(replays) == 1


@pytest.mark.parametrize("job", JOBS_THAT_WAIT.values(), ids=JOBS_THAT_WAIT)
def test_host_arrays_are_processed_beside_the_capture(gpu_package, capture, host_arrays, job):
    replays = gpu_package.put(np.zeros(1, np.float32))
    recore.release_memory()
    with capture() as replay, ThreadPoolExecutor(1) as other_thread:
        there = other_thread.submit(job, *host_arrays, backend="cuda").result()
        here = job(*host_arrays, backend="cuda")
        replays += 1
    replay()
    assert gpu_package.get(replays) == 1
    expected = job(*host_arrays, backend="cuda")
    assert_same(there, expected)
    assert_same(here, expected)
