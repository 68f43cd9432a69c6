"""The steps that make our forty functions win over those in the iLab toolkit's own object."""

import pytest
from support import WARNINGS, linking_recore, run

PROGRAM = r"""
#include <stdio.h>
void cuda_c_addImages(const float *, const float *, float *, int, int);
int cuda_c_lowPass5(void);
int main(void) {
  float a[] = {1, 2}, b[] = {10, 20}, sum[] = {0, 0};
  cuda_c_addImages(a, b, sum, 256, 2);
  printf("%g %g %d", sum[0], sum[1], cuda_c_lowPass5());
}
"""


@pytest.fixture
def symbols(prefix):
    return prefix / "share/recore/ilab/symbols.txt"


@pytest.fixture
def toolkit(symbols, tmp_path):
    """A program's source, and one object with forty idle functions and another that recore lacks."""
    forty = "".join(f"void {name}(void) {{}}\n" for name in symbols.read_text().split())
    (tmp_path / "wrap_c_cuda.c").write_text(forty + "int cuda_c_lowPass5(void) { return 5; }\n")
    (tmp_path / "program.c").write_text(PROGRAM)
    run("cc", *WARNINGS, "-fPIC", "-c", "wrap_c_cuda.c", cwd=tmp_path)
    return tmp_path


def link_and_run(toolkit, form, recore):
    objects = ["wrap_c_cuda.o", *recore]
    if form == "archive":
        run("ar", "rcs", "libtoolkit.a", "wrap_c_cuda.o", cwd=toolkit)
        objects = ["libtoolkit.a", *recore]
    if form == "shared":
        run("cc", "-shared", "wrap_c_cuda.o", "-o", "libtoolkit.so", cwd=toolkit)
        objects = [toolkit / "libtoolkit.so", *recore]
    run("cc", *WARNINGS, "program.c", *objects, "-o", "program", cwd=toolkit)
    return run(toolkit / "program")


def test_the_list_names_the_forty_that_recore_exports(prefix, symbols):
    exports = run("nm", "--dynamic", "--defined-only", prefix / "lib/librecore.so").split()
    names = symbols.read_text().split()
    assert len(names) == 40
    assert sorted(names) == sorted(name for name in exports if name.startswith("cuda_c_"))


@pytest.mark.parametrize("form", ["object", "archive", "shared"])
@pytest.mark.parametrize("static", [False, True], ids=["librecore.so", "librecore.a"])
def test_ours_win_once_the_old_ones_are_local(prefix, symbols, toolkit, form, static):
    assert link_and_run(toolkit, form, linking_recore(prefix)) == "0 0 5"
    for _ in range(2):
        run("objcopy", f"--localize-symbols={symbols}", "wrap_c_cuda.o", cwd=toolkit)
    archive = [prefix / "lib/librecore.a", "-lm", "-ldl", "-lpthread"]
    assert link_and_run(toolkit, form, archive if static else linking_recore(prefix)) == "11 22 5"
