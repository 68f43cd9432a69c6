"""Commands from docs/upgrading.md, as they stand there."""

import os
import re

import pytest
from support import REPOSITORY, lacking, run

MANUAL = (REPOSITORY / "docs/upgrading.md").read_text()
LEGACY = REPOSITORY / "include/legacy"


def command_with(word):
    return re.search(rf"^(?:\$ )?(.*{word}.*)$", MANUAL, re.MULTILINE)[1]


@pytest.mark.parametrize(
    ("source", "kernels"),
    [
        ((LEGACY / "srad_kernel.cu").read_text(), "srad_cuda_1 srad_cuda_2"),
        ("__global__ void srad(int a);\n__device__ void helper();", "srad"),
        ("__global__ void\r\nsrad_cuda_2(\n);\n__global__\nvoid\tthird ();", "srad_cuda_2 third"),
    ],
    ids=["fits", "another kernel", "over several lines"],
)
def test_one_command_lists_a_files_kernels(source, kernels, tmp_path):
    (tmp_path / "srad_kernel.cu").write_text(source)
    assert run("sh", "-c", command_with("__global__"), cwd=tmp_path).strip() == kernels


def test_an_old_build_works_with_a_new_nvcc(tmp_path):
    if not os.environ.get("NVCC"):
        lacking("nvcc")
    source = '#include "srad_kernel.cu"\nint main() { return cudaThreadSynchronize(); }\n'
    (tmp_path / "old.cu").write_text(source)
    script = command_with("NVCC_APPEND_FLAGS") + '\n"$NVCC" -arch sm_35 -I"$LEGACY" -ptx old.cu'
    run("sh", "-c", script, cwd=tmp_path, LEGACY=LEGACY)
    assert ".target sm_75" in (tmp_path / "old.ptx").read_text()
