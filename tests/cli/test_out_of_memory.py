import errno
import os
import signal
import sys

import numpy as np
import pytest

from eqgen.cli import main
from eqgen.core.errors import InputError
from eqgen.parallel.context import RunContext

EXABYTE = 2**60


@pytest.fixture
def run_failing_export(monkeypatch, tmp_path, capfd):
    """Run `eqgen export` over an earlier result with `fail` in place of a file write, and return the error message."""
    monkeypatch.setattr(sys, "argv", ["eqgen", "export", "y = 2*x", "--to", "c", "--out", str(tmp_path / "y.c")])

    def run_export():
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, capfd.readouterr().err

    def read_files():
        return {path: path.read_bytes() for path in tmp_path.iterdir()}

    def run_with_failure(raise_failure):
        assert run_export()[0] == 0
        earlier_files = read_files()
        monkeypatch.setattr("eqgen.export.outputs.write_and_sync", lambda path, content: raise_failure())
        exit_code, stderr = run_export()
        assert exit_code == 1
        assert read_files() == earlier_files
        (message,) = stderr.splitlines()
        assert "--jobs 1" in message
        return message

    return run_with_failure


def raise_error(error):
    raise error


def test_failed_allocation_is_reported_with_its_size(run_failing_export):
    assert "Out of memory (Unable to allocate 1.00 EiB" in run_failing_export(lambda: np.empty(EXABYTE, np.uint8))


@pytest.mark.parametrize(
    "cause",
    [
        MemoryError(),
        ExceptionGroup("tasks", [ValueError(), MemoryError()]),
        OSError(errno.ENOMEM, "fork failed"),
        ImportError("DLL load failed while importing _core: The paging file is too small for this operation"),
        OSError("libllvmlite.so: failed to map segment from shared object"),
        RuntimeError("can't start new thread"),
    ],
)
def test_wrapped_memory_failure_is_not_reported_as_bad_input(run_failing_export, cause):
    def raise_failure():
        try:
            raise cause
        except Exception:
            raise InputError("The file is damaged.") from None

    assert run_failing_export(raise_failure).startswith("Error: Out of memory")


def test_other_errors_keep_their_traceback(run_failing_export):
    with pytest.raises(KeyError):
        run_failing_export(lambda: raise_error(KeyError("MemoryError")))


def run_in_worker(function, *preloaded_modules):
    with RunContext(n_jobs=2) as context:
        context.executor.preload_workers(*preloaded_modules)
        list(context.run_tasks([int, function]))


def test_memory_error_chained_in_a_worker_is_reported(run_failing_export):
    def raise_failure():
        try:
            np.empty(EXABYTE, np.uint8)
        except MemoryError as error:
            raise ValueError("fit failed") from error

    assert "Out of memory" in run_failing_export(lambda: run_in_worker(raise_failure))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGKILL")
def test_killed_worker_is_reported(run_failing_export):
    message = run_failing_export(lambda: run_in_worker(lambda: signal.raise_signal(signal.SIGKILL)))
    assert "worker process was terminated" in message


def test_worker_that_cannot_load_its_libraries_prints_no_traceback(run_failing_export, tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("modules")
    (directory / "huge_library.py").write_text(f"bytes({EXABYTE})", encoding="utf-8")
    monkeypatch.syspath_prepend(directory)
    assert "out of memory" in run_failing_export(lambda: run_in_worker(int, "huge_library"))
