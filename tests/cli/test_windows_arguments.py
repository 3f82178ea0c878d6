import os
import sys
from types import SimpleNamespace

import pytest

from eqgen.cli import main


@pytest.fixture
def run_on_windows(monkeypatch, tmp_path, capsys):
    """Run a command with Typer's platform check seeing Windows, and return its standard output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["eqgen", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            main()
        assert exit_info.value.code == 0
        return capsys.readouterr().out

    return run_command


def test_brackets_in_a_file_name_are_not_a_wildcard(run_on_windows, tmp_path):
    (tmp_path / "beams [2].csv").write_text("depth,load\n1,2\n3,5\n4,7\n", encoding="utf-8")
    (tmp_path / "beams 2.csv").write_text("width,load\n1,2\n3,5\n4,7\n", encoding="utf-8")
    assert "depth" in run_on_windows("inspect", "beams [2].csv")


def test_multiplication_in_a_formula_is_not_a_wildcard(run_on_windows, tmp_path):
    (tmp_path / "y=a+b").touch()
    assert "y = a*b" in run_on_windows("export", "y=a*b", "--to", "c")
