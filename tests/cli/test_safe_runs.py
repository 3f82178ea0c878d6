"""`eqgen fit` overwrites no user's file, and Ctrl-C leaves earlier results intact."""

import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("undrawn_figures", "small_forests")

FIT = ["fit", "beams.csv", "--target", "V"]
QUICK = ["--form", "k*d*ρ^n", "--jobs", "1"]


@pytest.fixture(autouse=True)
def directory(monkeypatch, tmp_path, run_command):
    """A working directory with spaces and accents in its name, with synthetic tests."""
    directory = tmp_path / "Essais à Zürich"
    directory.mkdir()
    monkeypatch.chdir(directory)
    d, rho, noise = np.random.default_rng(0).uniform([100, 1, 0.9], [800, 4, 1.1], (30, 3)).T
    pd.DataFrame({"d [mm]": d, "ρ [%]": rho, "V [kN]": d * rho**0.3 * noise}).to_csv("beams.csv", index=False)
    return directory


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["predictions.csv", "equation.py", "study.toml", "report.html"])
def test_a_users_file_in_the_output_directory_is_never_overwritten(run_command, directory, capsys, name):
    (directory / name).write_bytes((directory / "beams.csv").read_bytes())
    before = read_files(directory)
    assert run_command("fit", name if name.endswith(".csv") else "beams.csv", "--target", "V", "--out", ".") == 2
    assert "would be overwritten" in capsys.readouterr().err
    assert read_files(directory) == before


@pytest.mark.skipif(os.name == "nt", reason="Windows has no process groups to signal")
@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_ends_a_search_quietly_and_leaves_earlier_results_intact(run_command, directory, jobs):
    assert run_command(*FIT, *QUICK, "--out", "out") == 0
    before = read_files(directory)
    # A test run that was started in the background passes on an ignored SIGINT.
    program = "import signal, eqgen.cli; signal.signal(signal.SIGINT, signal.default_int_handler); eqgen.cli.main()"
    command = [sys.executable, "-c", program, *FIT, "--out", "out", "--effort", "30", "--jobs", jobs]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as search:
        assert any("searching" in line for line in search.stderr)
        with pytest.raises(subprocess.TimeoutExpired):
            search.wait(0.5)
        os.killpg(search.pid, signal.SIGINT)
        assert "Traceback" not in search.stderr.read()  # This ends only when every worker has.
        assert search.wait() == 130
    assert read_files(directory) == before
