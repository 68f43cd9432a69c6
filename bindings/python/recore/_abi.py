"""include/recore.h, as ctypes sees it."""

import ctypes
import os
from ctypes import POINTER, c_char_p, c_double, c_float, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

INVALID_ARGUMENT, OUT_OF_MEMORY = 1, 2
BACKENDS = {"auto": 0, "cpu": 1, "cuda": 2}
BLEND_CONVERGE = -1

# Both without `user_data`: in C's calling convention a callee may ignore its last argument.
ProgressCallback = ctypes.CFUNCTYPE(c_int32, c_double)
PlanesCallback = ctypes.CFUNCTYPE(c_int32, c_void_p, c_int64, c_int64)


class Options(ctypes.Structure):
    """What all options begin with. Placement and progress are flattened, to fill them faster."""

    _fields_ = [
        ("size", c_size_t),
        ("backend", c_int32),
        ("device", c_int32),
        ("stream", c_void_p),
        ("callback", c_void_p),
        ("user_data", c_void_p),
    ]


class Planes(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("read", PlanesCallback),
        ("write", PlanesCallback),
        ("user_data", c_void_p),
    ]


class TVOptions(Options):
    _fields_ = [
        ("lambda_", c_float),
        ("tolerance", c_float),
        ("iterations", c_int64),
        ("batch", c_int64),
        ("anisotropic", c_int32),
        ("nonnegative", c_int32),
        ("step_divisor", c_int64),
        ("device_memory_limit", c_int64),
        ("initial_dual", c_void_p),
        ("initial_lead", c_void_p),
        ("iterations_done", c_int64),
        ("final_dual", c_void_p),
        ("final_lead", c_void_p),
    ]


class Report(ctypes.Structure):
    _fields_ = [("iterations", c_int64), ("change", c_float), ("stopped", c_int32)]


class BlendOptions(Options):
    _fields_ = [
        ("offset_x", c_int64),
        ("offset_y", c_int64),
        ("iterations", c_int64),
        ("tolerance", c_double),
    ]


class SRADOptions(Options):
    _fields_ = [
        ("region_x", c_int64),
        ("region_y", c_int64),
        ("region_width", c_int64),
        ("region_height", c_int64),
        ("iterations", c_int64),
        ("lambda_", c_float),
        ("log_scale", c_float),
    ]


class BoxOptions(Options):
    _fields_ = [("device_memory_limit", c_int64)]


class Fit(ctypes.Structure):
    _fields_ = [
        ("dimension", c_double),
        ("intercept", c_double),
        ("r_squared", c_double),
        ("standard_error", c_double),
        ("min_side", c_int64),
        ("max_side", c_int64),
    ]


def _load(path: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        raise ImportError(
            f"recore cannot load its library: {error}. Install the package with pip, "
            "or set RECORE_LIBRARY to the path of a librecore.so."
        ) from error


PATH = os.environ.get("RECORE_LIBRARY") or str(Path(__file__).parent / "lib" / "librecore.so.1")
# A CDLL releases the GIL for the length of each call.
library = _load(PATH)

library.recore_version.restype = c_char_p
library.recore_last_error.restype = c_char_p
_IMAGES = (c_void_p, c_void_p, c_int64, c_int64)  # Two arrays, a width and a height.
_GRID = (c_void_p, POINTER(c_int64), c_int32)  # An array, its shape and its rank.
_TV = (c_int64, c_int64, c_int64, POINTER(TVOptions), c_void_p)  # Sides, options and reports.
library.recore_tv_denoise.argtypes = (c_void_p, c_void_p, *_TV)
library.recore_tv_denoise_planes.argtypes = (POINTER(Planes), *_TV)
library.recore_poisson_blend.argtypes = (*_IMAGES, *_IMAGES, c_int32, POINTER(BlendOptions))
library.recore_srad.argtypes = (*_IMAGES, POINTER(SRADOptions))
library.recore_box_count.argtypes = (*_GRID, c_void_p, c_int32, POINTER(BoxOptions))
library.recore_fit_box_counts.argtypes = (c_void_p, c_int32, c_int64, c_int64, POINTER(Fit))


def _defaults(job: str, options: Options) -> bytes:
    fill = getattr(library, f"recore_{job}_defaults")
    if fill(ctypes.byref(options), c_size_t(ctypes.sizeof(options))):
        raise ImportError(f"{PATH} does not fit: {library.recore_last_error().decode()}")
    return bytes(options)


DEFAULTS: dict[type[Options], bytes] = {
    TVOptions: _defaults("tv", TVOptions()),
    BlendOptions: _defaults("blend", BlendOptions()),
    SRADOptions: _defaults("srad", SRADOptions()),
    BoxOptions: _defaults("box", BoxOptions()),
}
