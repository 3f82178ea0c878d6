"""The kernels' disk cache. Most tests use a stub package, because the real kernels take ten seconds to compile."""

import importlib
import os
import subprocess
import sys

import pytest

SOURCES = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2\n",
    "unrelated.py": "",
    "callee.py": "from numba import njit\nfrom . import constants\n@njit\ndef scale(x): return constants.FACTOR * x\n",
    "caller.py": (
        "from eqgen.optimize.jit import compile_kernel\nfrom scratch_kernels.callee import scale\n"
        "@compile_kernel\ndef compute(x): return scale(x)\n"
    ),
}

FIT_SCRIPT = """
import numpy as np
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.fitting import fit_constants
from eqgen.symbolic.canonical.terms import Term

inputs = np.random.default_rng(0).uniform(1, 3, (9, 300))
problem = LeastSquaresProblem(inputs, inputs.sum(axis=0), relative=True)
print(fit_constants(Term(1.0, tuple((index, 0.1) for index in range(9))), problem).gram.tolist())
"""


@pytest.fixture
def package_directory(tmp_path, monkeypatch):
    directory = tmp_path / "scratch_kernels"
    directory.mkdir()
    for name, source in SOURCES.items():
        (directory / name).write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python misses a same-size edit within one second.
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    return directory


def run_kernel():
    """Import the package afresh, and return compute(10) and whether it was loaded from the cache."""
    for name in [name for name in sys.modules if name.startswith("scratch_kernels")]:
        del sys.modules[name]
    compute = importlib.import_module("scratch_kernels.caller").compute
    return compute(10), bool(compute.stats.cache_hits)


def test_cache_is_replaced_exactly_when_an_imported_source_changes(package_directory):
    assert run_kernel() == (20, False)
    (package_directory / "unrelated.py").write_text("VALUE = 1\n", encoding="utf-8")
    assert run_kernel() == (20, True)
    (package_directory / "constants.py").write_text("FACTOR = 3\n", encoding="utf-8")
    assert run_kernel() == (30, False)
    (package_directory / "callee.py").write_text(SOURCES["callee.py"].replace("*", "+"), encoding="utf-8")
    assert run_kernel() == (13, False)
    assert run_kernel() == (13, True)
    assert sorted(path.suffix for path in (package_directory / "__pycache__").iterdir()) == [".nbc", ".nbi"]


def test_kernel_runs_without_a_writable_cache_directory(package_directory, monkeypatch):
    regular_file = package_directory / "__pycache__"  # Unlike permissions, this also stops root.
    regular_file.touch()
    monkeypatch.setattr("numba.misc.appdirs.AppDirs.user_cache_dir", str(regular_file))
    assert [run_kernel(), run_kernel()] == [(20, False)] * 2


def test_freshly_compiled_and_cached_kernels_give_identical_results(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiled, cached = (subprocess.check_output([sys.executable, "-c", FIT_SCRIPT], env=environment) for _ in range(2))
    assert list(tmp_path.rglob("*.nbc"))
    assert compiled == cached
