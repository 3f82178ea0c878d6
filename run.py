"""Runs eqgen or its tests in an environment of their own, which is made on first use.

python run.py eqgen fit datasets/concrete.csv --target f_c
python run.py pytest
"""

import hashlib
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parent
ENVIRONMENT = PROJECT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def install_if_needed() -> None:
    requirements = b"".join((PROJECT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    expected_hash = hashlib.sha256(requirements + bytes(PROJECT) + sys.version.encode()).hexdigest()
    marker_file = ENVIRONMENT / "installed.txt"
    if marker_file.is_file() and marker_file.read_text(encoding="ascii") == expected_hash:
        return
    print(f"Installing eqgen in {ENVIRONMENT}. This takes a minute or two, once.", file=sys.stderr, flush=True)
    venv.create(ENVIRONMENT, clear=True, with_pip=True)
    install = ["-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", ".[dev]"]
    if subprocess.run([PROGRAMS / "python", *install], cwd=PROJECT, stdout=sys.stderr).returncode:
        sys.exit("The installation failed; pip's message is above. If it asks for a C compiler, use Python 3.14.")
    marker_file.write_text(expected_hash, encoding="ascii")


def main() -> int:
    if sys.version_info < (3, 14):
        sys.exit(f"eqgen needs Python 3.14 or later, and this is {platform.python_version()}.")
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    install_if_needed()
    try:
        return subprocess.run([PROGRAMS / sys.argv[1], *sys.argv[2:]]).returncode
    except FileNotFoundError:
        sys.exit(f"There is no program called {sys.argv[1]} in {PROGRAMS}.\n\n{__doc__}")
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
