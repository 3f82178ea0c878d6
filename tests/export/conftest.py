import os
import signal
import subprocess

import pytest

from tests.export.examples import SPECIAL_TEXTS, build_special_text_equation


@pytest.fixture
def special_text_equations():
    return list(map(build_special_text_equation, SPECIAL_TEXTS))


@pytest.fixture
def run(program, tmp_path):
    """A function that runs a program in `tmp_path` and returns its standard output."""

    def run_program(name, *arguments):
        command, pipe = [program(name), *map(str, arguments)], subprocess.PIPE
        with subprocess.Popen(
            command, cwd=tmp_path, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace", start_new_session=True
        ) as process:
            try:
                output, errors = process.communicate(timeout=20)
            except subprocess.TimeoutExpired:  # LibreOffice hangs after a syntax error, in a child process.
                os.killpg(process.pid, signal.SIGKILL)
                raise
        assert process.returncode == 0, output[-2000:] + errors[:2000]
        return output

    return run_program


@pytest.fixture(scope="session")
def office_profile(program, tmp_path_factory):
    """A LibreOffice profile separate from the user's."""
    profile = tmp_path_factory.mktemp("office")
    start = [program("soffice"), f"-env:UserInstallation={profile.as_uri()}", "--headless", "--terminate_after_init"]
    subprocess.run(start, check=True, capture_output=True, timeout=300)
    return profile


@pytest.fixture
def run_office(run, office_profile):
    return lambda *arguments: run(
        "soffice", f"-env:UserInstallation={office_profile.as_uri()}", "--headless", *arguments
    )
