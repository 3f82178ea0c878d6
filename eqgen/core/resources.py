"""Locates the data directories that ship with eqgen."""

from pathlib import Path
from typing import Literal


def get_bundled_directory(name: Literal["datasets", "surrogates"]) -> Path:
    """Return the directory `name` inside an installed wheel, or beside the package in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "bundled" / name
    return installed if installed.is_dir() else package.parent / name
