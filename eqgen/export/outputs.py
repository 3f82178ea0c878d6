"""Writes a run's files atomically, and overwrites only files that eqgen wrote and that are unmodified."""

import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, Self

from eqgen.core.errors import InputError
from eqgen.expressions import dump_versioned_json, load_versioned_json
from eqgen.expressions.json_files import SUPERSEDED_PREFIX, compute_digest, write_and_sync

RECORD_FILE = ".eqgen-outputs.json"
_RECORD_KIND, _RECORD_VERSION = "outputs", 2

PathName = str | PathLike[str]


@dataclass(frozen=True)
class OutputRecord:
    """A directory's manifest. By file name: the `digests` of the versions that eqgen wrote, and its `sources` there."""

    digests: dict[str, list[str]] = field(default_factory=dict)
    sources: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def load(cls, directory: Path) -> Self:
        path = directory / RECORD_FILE
        return load_versioned_json(path, _RECORD_KIND, _RECORD_VERSION, cls._from_content) if path.exists() else cls()

    def to_json(self) -> str:
        return dump_versioned_json(_RECORD_KIND, _RECORD_VERSION, {"sha256": self.digests, "sources": self.sources})

    def find_dependents(self, names: Collection[str]) -> set[str]:
        """Return the files that were derived from `names`, directly or through others."""
        dependents: set[str] = set()
        frontier = set(names)
        while frontier := {name for name, sources in self.sources.items() if frontier & set(sources)} - dependents:
            dependents |= frontier
        return dependents

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> Self:
        digests = {name: list(versions) for name, versions in content["sha256"].items()}
        # Format 1 stored no sources, so every result beside equation.json is assumed to be derived from it.
        inferred = {name: ["equation.json"] for name in digests if name not in ("equation.json", "study.toml")}
        sources = inferred if content["format"] == 1 else content["sources"]
        if paths := [name for name in sources if Path(name).name != name or name in ("", "..")]:
            raise ValueError(f"{paths[0]!r:.60} should be a plain file name.")
        return cls(digests, {name: list(map(str, names)) for name, names in sources.items()})


def check_writable(directory: PathName, names: Iterable[str], protected: Iterable[PathName] = ()) -> None:
    """Raise the InputError that `write_outputs` would, so that a long run can fail early. Nothing is modified."""
    directory, protected = Path(directory), list(protected)
    try:
        # On a missing drive no parent exists, and the directory itself gives the error.
        ancestor = next((path for path in (directory, *directory.parents) if path.exists()), directory)
        tempfile.TemporaryFile(dir=ancestor).close()
    except OSError as error:
        raise InputError(
            f"Files cannot be written in {directory}: {error.strerror}. Choose another directory."
        ) from None
    digests = OutputRecord.load(directory).digests
    for name in names:
        if Path(name).name != name or name in ("", "..", RECORD_FILE):
            raise InputError(f"{name!r} cannot be the name of an output. Use a plain file name.")
        try:
            _check_replaceable(directory / name, digests.get(name, []), protected)
        except OSError as error:
            raise _build_write_error(directory / name, error) from None


def write_outputs(
    directory: PathName,
    files: Mapping[str, str | bytes],
    protected: Iterable[PathName] = (),
    *,
    removed: Collection[str] = (),
    unchecked: Collection[str] = (),
    is_derived: bool = True,
) -> list[Path]:
    """Write `files`, text as UTF-8, and return their paths. A failure or Ctrl-C leaves `directory` unchanged.

    Earlier outputs in `removed` are deleted, and files in `unchecked` are replaced whatever their origin. With
    `is_derived`, the files are recorded as results of the `protected` equation files in the same directory. When one
    of those is replaced, its results move to a subdirectory, whose path is returned last.
    """
    directory, protected = Path(directory), list(protected)
    check_writable(directory, [name for name in (*files, *removed) if name not in unchecked], protected)
    contents = {name: data.encode(errors="replace") if isinstance(data, str) else data for name, data in files.items()}
    new_directories = [path for path in (directory, *directory.parents) if not path.exists()]
    try:
        record = OutputRecord.load(directory)
        changed = _record_digests(record, directory, contents)
        deleted = [name for name in removed if name not in contents and (directory / name).exists()]
        outdated = [
            name
            for name in sorted(record.find_dependents([*changed, *deleted]).difference(contents, deleted))
            if (directory / name).is_file() and not _is_among(directory / name, protected)
        ]
        sources = [
            path.name
            for path in map(Path, protected)
            if path.suffix == ".json" and _is_among(directory / path.name, [path])
        ]
        for name in (*contents, *deleted, *outdated):
            record.sources.pop(name, None)
        record.sources.update(dict.fromkeys(contents, sources) if sources and is_derived else {})
        # The record is replaced first and lists both digests, so the files are recognized even after a power failure.
        archive = _replace_files(directory, {RECORD_FILE: record.to_json().encode(), **contents}, deleted, outdated)
    except OSError as error:
        raise _build_write_error(Path(error.filename2 or directory), error) from None
    finally:
        for path in new_directories:
            with suppress(OSError):  # Only an empty directory can be removed.
                path.rmdir()
    return [*(directory / name for name in files), *([archive] if outdated else [])]


def _is_among(path: Path, others: Iterable[PathName]) -> bool:
    return path.exists() and any(Path(other).exists() and path.samefile(other) for other in others)


def _record_digests(record: OutputRecord, directory: Path, contents: Mapping[str, bytes]) -> list[str]:
    """Add the current and the new version of each file to `record`, and return the names whose content changes."""
    changed = []
    for name, content in contents.items():
        digest = compute_digest(content)
        current = [compute_digest((directory / name).read_bytes())] if (directory / name).exists() else []
        record.digests[name] = sorted({digest, *current})
        changed += [name] * (current != [digest])
    return changed


def _check_replaceable(path: Path, digests: list[str], protected: list[PathName]) -> None:
    if not (path.exists() or path.is_symlink()):
        return
    remedy = "Move or rename it, or choose another output directory."
    if _is_among(path, protected):
        raise InputError(f"{path} is an input of this run, and would be overwritten. {remedy}")
    if not digests or path.is_symlink() or not path.is_file():
        raise InputError(f"{path} was not written by eqgen, and would be overwritten. {remedy}")
    with path.open("r+b") as file:  # Opening for writing fails now if Excel has it open.
        if compute_digest(file.read()) not in digests:
            raise InputError(f"{path} has been changed since eqgen wrote it, and the changes would be lost. {remedy}")


def _replace_files(directory: Path, contents: Mapping[str, bytes], deleted: list[str], outdated: list[str]) -> Path:
    """Write `contents`, delete `deleted` and archive `outdated`, or roll all back. Return the archive directory."""
    staging = directory / f".eqgen-{secrets.token_hex(8)}"
    new, old = staging / "new", staging / "old"
    archive = next(path for number in count(1) if not (path := directory / f"{SUPERSEDED_PREFIX}{number}").exists())
    moves = {name: old / name for name in deleted} | {name: archive / name for name in outdated}
    started: list[str] = []
    try:
        new.mkdir(parents=True)
        old.mkdir()
        for name, content in contents.items():
            write_and_sync(new / name, content)
            if (directory / name).exists():
                shutil.copy2(directory / name, old / name)
        for name, destination in moves.items():
            destination.parent.mkdir(exist_ok=True)
            (directory / name).replace(destination)
        for name in contents:
            started.append(name)
            (new / name).replace(directory / name)
    except BaseException:
        # If the rollback fails too, the staging directory remains, with the earlier files in it.
        for name in reversed(started):
            if (new / name).exists():
                continue
            if (old / name).exists():
                (old / name).replace(directory / name)
            else:
                (directory / name).unlink()
        for name, destination in moves.items():
            if destination.exists():
                destination.replace(directory / name)
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            archive.rmdir()
        raise
    shutil.rmtree(staging, ignore_errors=True)
    return archive


def _build_write_error(path: Path, error: OSError) -> InputError:
    return InputError(
        f"{path} cannot be written: {error.strerror}. Close it if it is open in another program, "
        "or choose another output directory."
    )
