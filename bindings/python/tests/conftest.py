"""Fixtures that run a test on every kind of array that this machine has."""

import os
import signal
from dataclasses import dataclass
from types import ModuleType

import numpy as np
import pytest

import recore


@dataclass
class Package:
    """Makes one kind of array from NumPy's, and takes it back."""

    name: str
    module: ModuleType
    on_device: bool

    def put(self, array):
        if self.name == "numpy":
            return array.copy()
        if self.name == "cupy":
            return self.module.asarray(array)
        return self.module.from_numpy(array.copy()).to("cuda" if self.on_device else "cpu")

    def get(self, array):
        """Also checks that the array is of this kind."""
        if self.name == "numpy":
            assert type(array) is np.ndarray
            return array
        if self.name == "cupy":
            assert type(array) is self.module.ndarray
            return array.get()
        assert type(array) is self.module.Tensor and array.is_cuda == self.on_device
        return array.cpu().numpy()


def require_gpu():
    if "cuda" not in recore.available_backends():
        if os.environ.get("RECORE_BACKEND") == "cuda":
            pytest.fail("RECORE_BACKEND is cuda, but there is no GPU")
        pytest.skip("no GPU")


def load(name):
    on_device = name in ("cupy", "torch-cuda")
    if on_device:
        require_gpu()
    module = pytest.importorskip(name.partition("-")[0])
    if name == "torch-cuda" and not module.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return Package(name, module, on_device)


@pytest.fixture(params=["numpy", "torch-cpu", "cupy", "torch-cuda"])
def package(request):
    return load(request.param)


@pytest.fixture(params=["cupy", "torch-cuda"])
def gpu_package(request):
    return load(request.param)


@pytest.fixture(params=["torch-cpu", "torch-cuda"])
def torch_package(request):
    return load(request.param)


@pytest.fixture
def gpu():
    require_gpu()


@pytest.fixture
def cupy():
    return load("cupy").module


@pytest.fixture
def torch_cuda():
    return load("torch-cuda").module


@pytest.fixture
def ctrl_c_raises():
    """A test that runs in the background inherits a SIGINT that is ignored."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def noise(rng):
    return lambda *shape: rng.random(shape, dtype=np.float32)
