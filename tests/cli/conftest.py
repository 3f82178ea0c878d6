"""Fixtures for the command-line tests."""

import sys

import pytest

from eqgen.cli import main


@pytest.fixture
def run_command(monkeypatch, tmp_path):
    """Runs `eqgen` in this process, with `tmp_path` as the working directory, and returns the exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["eqgen", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run
