import errno
import json
import os
from pathlib import Path

import pytest

from eqgen.core.errors import InputError
from eqgen.export import check_writable, write_outputs

FIRST = {"equation.py": "first ρ\n", "predictions.csv": "1\r\n"}
SECOND = {"equation.py": "second\n", "study.toml": "new\n", "predictions.csv": "2\r\n"}


def read_contents(directory):
    return {path.name: path.is_file() and path.read_bytes().decode() for path in directory.iterdir()}


def fail_once(monkeypatch, owner, name, call_number, error, after=False):
    original, calls = getattr(owner, name), []

    def call_or_fail(*arguments):
        calls.append(arguments)
        if len(calls) != call_number or after:
            original(*arguments)
        if len(calls) == call_number:
            raise error

    monkeypatch.setattr(owner, name, call_or_fail)


def test_a_second_run_replaces_the_first_and_leaves_other_files(tmp_path):
    directory = tmp_path / "reports" / "shear"
    assert write_outputs(directory, FIRST) == [directory / name for name in FIRST]
    assert read_contents(directory).items() >= FIRST.items()
    (directory / "notes.txt").write_bytes(b"mine")
    write_outputs(directory, SECOND)
    assert read_contents(directory) == SECOND | {
        "notes.txt": "mine",
        ".eqgen-outputs.json": read_contents(directory)[".eqgen-outputs.json"],
    }


@pytest.mark.parametrize("function", [check_writable, write_outputs])
@pytest.mark.parametrize(
    ("name", "message"), [("study.toml", "not written by eqgen"), ("equation.py", "changed since")]
)
def test_foreign_or_modified_file_is_never_overwritten(tmp_path, function, name, message):
    write_outputs(tmp_path, FIRST)
    (tmp_path / name).write_bytes(b"mine")
    before = read_contents(tmp_path)
    with pytest.raises(InputError, match=message):
        function(tmp_path, SECOND)
    assert read_contents(tmp_path) == before


def test_the_data_file_is_kept_even_if_eqgen_wrote_it(tmp_path, monkeypatch):
    write_outputs(tmp_path, FIRST)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="an input of this run"):
        write_outputs(tmp_path, SECOND, protected=["predictions.csv"])


def test_line_endings_changed_by_git_are_not_an_edit(tmp_path):
    write_outputs(tmp_path, FIRST)
    (tmp_path / "equation.py").write_bytes("first ρ\r\n".encode())
    write_outputs(tmp_path, SECOND)
    assert read_contents(tmp_path).items() >= SECOND.items()


@pytest.mark.parametrize("step", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("owner", "name", "error", "after"),
    [
        (os, "fsync", OSError(errno.ENOSPC, "No space left on device"), False),
        (Path, "replace", PermissionError(errno.EACCES, "Open in Excel"), False),
        (Path, "replace", KeyboardInterrupt(), True),
    ],
)
def test_failure_at_any_step_rolls_back(tmp_path, monkeypatch, step, owner, name, error, after):
    write_outputs(tmp_path, FIRST)
    before = read_contents(tmp_path)
    fail_once(monkeypatch, owner, name, step, error, after)
    with pytest.raises(InputError if isinstance(error, OSError) else KeyboardInterrupt):
        write_outputs(tmp_path, SECOND)
    assert read_contents(tmp_path) == before


def test_a_check_or_a_failed_first_run_leaves_nothing(tmp_path, monkeypatch):
    check_writable(tmp_path / "a" / "b", FIRST)
    fail_once(monkeypatch, Path, "replace", 3, OSError(errno.EIO, "Input/output error"))
    with pytest.raises(InputError, match="Input/output error"):
        write_outputs(tmp_path / "a" / "b", FIRST)
    assert read_contents(tmp_path) == {}


def test_unwritable_path_is_detected_before_the_run(tmp_path):
    (tmp_path / "tests.csv").touch()
    with pytest.raises(InputError, match="Choose another directory"):
        check_writable(tmp_path / "tests.csv" / "out", FIRST)
    with pytest.raises(InputError, match="plain file name"):
        check_writable(tmp_path, ["../equation.py"])


def test_a_missing_drive_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(Path, "exists", lambda path: False)
    with pytest.raises(InputError, match="Files cannot be written in"):
        check_writable(tmp_path / "results", FIRST)


@pytest.fixture
def calibrated_directory(tmp_path):
    write_outputs(tmp_path, {"equation.json": "first"})
    write_outputs(tmp_path, {"design.json": "from the first"}, [tmp_path / "equation.json"])
    return tmp_path


def test_derived_results_stay_while_their_equation_is_the_same(calibrated_directory):
    write_outputs(calibrated_directory, {"equation.json": "first"})
    assert (calibrated_directory / "design.json").exists()


def test_format_1_record_protects_its_files_and_archives_derived_results(calibrated_directory):
    record = calibrated_directory / ".eqgen-outputs.json"
    digests = json.loads(record.read_text(encoding="utf-8"))["sha256"]
    record.write_text(json.dumps({"eqgen": "outputs", "format": 1, "sha256": digests}), encoding="utf-8")
    assert write_outputs(calibrated_directory, {"equation.json": "second"})[-1] == calibrated_directory / "superseded-1"
    assert read_contents(calibrated_directory / "superseded-1") == {"design.json": "from the first"}


@pytest.mark.parametrize("step", [1, 2, 3])
def test_failure_while_archiving_rolls_back(calibrated_directory, monkeypatch, step):
    before = read_contents(calibrated_directory)
    fail_once(monkeypatch, Path, "replace", step, PermissionError(errno.EACCES, "Open in Excel"))
    with pytest.raises(InputError):
        write_outputs(calibrated_directory, {"equation.json": "second"})
    assert read_contents(calibrated_directory) == before
