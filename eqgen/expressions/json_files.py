"""Versioned JSON files: the header with their kind and format, atomic writes, and digests that detect changes."""

import hashlib
import io
import json
import os
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from eqgen.core.errors import InputError

MAX_FILE_BYTES = 200_000_000
SUPERSEDED_PREFIX = "superseded-"
"""With a number, it names the directory to which the results of a replaced equation are moved."""


@dataclass(frozen=True)
class SourceFile:
    """The absolute `path` of a file that an equation was derived from, and the `digest` that it had at that time."""

    path: Path
    digest: str

    @classmethod
    def from_path(cls, path: Path) -> Self:
        return cls(path.resolve(), compute_digest(path.read_bytes()))

    def has_changed(self) -> bool:
        """Return False if the file is absent, as it is after the derived equation was copied elsewhere."""
        with suppress(OSError, ValueError):
            if self.path.is_file() and self.path.stat().st_size <= MAX_FILE_BYTES:
                return compute_digest(self.path.read_bytes()) != self.digest
        return False

    def get_relative_path(self, directory: Path) -> str | None:
        """Return None if `directory` is on another Windows drive: a saved file holds no absolute path."""
        with suppress(ValueError):
            return Path(os.path.relpath(self.path, directory.resolve())).as_posix()
        return None


def dump_versioned_json(kind: str, version: int, content: Mapping[str, Any]) -> str:
    """Return strict JSON, such as {"eqgen": "equation", "format": 1, ...}. NaN and infinity raise ValueError."""
    return json.dumps({"eqgen": kind, "format": version, **content}, indent=2, allow_nan=False) + "\n"


def load_versioned_json[T](
    path: str | os.PathLike[str], kind: str, version: int, deserialize: Callable[[dict[str, Any]], T]
) -> T:
    """Return `deserialize` applied to the content of `path`. Its exceptions are reported as damage to that file."""
    remedy = f"Restore it, or make the {kind} again."
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB. Check the path.")
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not JSON ({error}). {remedy}") from None
    if not isinstance(content, dict) or content.get("eqgen") != kind:
        raise InputError(f"{path} is not an eqgen {kind} file. Give the JSON file that eqgen saved for the {kind}.")
    if type(actual := content.get("format")) is not int or actual < 1:
        raise InputError(f"{path} is damaged: it has no format number. {remedy}")
    if actual > version:
        raise InputError(f"{path} has format {actual}, and this eqgen reads up to format {version}. Upgrade eqgen.")
    try:
        return deserialize(content)
    except KeyError as error:
        raise InputError(f"{path} is damaged: {error} is missing. {remedy}") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is damaged. {remedy}\n{error}") from None


def write_text_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Write `text` to `path` as UTF-8. A failure leaves any existing file unchanged."""
    temporary_path = Path(path).parent / f".eqgen-{secrets.token_hex(8)}"
    try:
        write_and_sync(temporary_path, text.encode())
        temporary_path.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Check the path, and close the file.") from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def write_and_sync(path: Path, content: bytes) -> None:
    """Create `path` with `content`, and fsync it so that it can be renamed safely."""
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def compute_digest(content: bytes) -> str:
    """Return a SHA-256 digest that ignores line endings, which git changes on Windows."""
    digest = hashlib.sha256()
    for line in io.BytesIO(content):  # A copy of all of `content` could take hundreds of megabytes.
        digest.update(line.replace(b"\r\n", b"\n"))
    return digest.hexdigest()
