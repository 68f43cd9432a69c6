"""What `python -m recore` says of each GPU."""

import ctypes
import os
import subprocess
import sys

from recore import __main__ as command
from recore import _abi, _runtime


def test_each_gpu_gets_a_line(monkeypatch, capsys):
    gpus = [(6, 0, 0, b"Tesla P100"), (8, 6, 1, b"RTX 3090"), (13, 0, 2, b"Next")]

    def describe(device, pointer, size):
        assert size.value == 288  # That of recore_device_info.
        info = command.DeviceInfo(size.value, 24 << 30, 12040, *gpus[device])
        ctypes.memmove(pointer, ctypes.byref(info), size.value)
        return 0

    monkeypatch.setattr(_abi.library, "recore_describe_device", describe)
    monkeypatch.setattr(_runtime, "device_count", lambda: len(gpus))
    monkeypatch.setattr(sys, "argv", ["recore"])
    command.main()
    common = "24 GiB, driver for CUDA 12.4"
    assert capsys.readouterr().out.splitlines()[3:6] == [
        f"  GPU 0: Tesla P100, sm_60, {common}, no code in this build",
        f"  GPU 1: RTX 3090, sm_86, {common}, native code",
        f"  GPU 2: Next, sm_130, {common}, PTX, which the driver compiles on first use",
    ]


def test_the_line_agrees_with_the_cuda_runtime(cupy):
    runtime = cupy.cuda.runtime
    gpu, driver = runtime.getDeviceProperties(0), runtime.driverGetVersion()
    forced = os.environ | {"CUDA_FORCE_PTX_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-m", "recore"], env=forced, text=True)
    assert f"GPU 0: {gpu['name'].decode()}, sm_{gpu['major']}{gpu['minor']}, " in printed
    assert f"driver for CUDA {driver // 1000}.{driver % 1000 // 10}, PTX" in printed
