import subprocess
import tomllib
from pathlib import Path

import pytest

from eqgen.cli.spelling import format_flag, format_study_key
from eqgen.workflows.study_file import list_study_keys


@pytest.mark.parametrize("text", ["a/d > 2.5", "`W/B` > 0.3", '''`f'c` > 3 and s == "round"''', "`cost $x`!= 1"])
def test_suggested_value_survives_a_shell(program, text):
    command = [program("sh"), "-c", f"printf '%s\\n' {format_flag('where', text)}"]
    assert subprocess.check_output(command, text=True).splitlines() == ["--where", text]


def test_suggested_study_key_is_valid_toml():
    suggestion = format_study_key(list_study_keys("fit"), "units", {"d": "mm"})
    assert tomllib.loads(suggestion.replace("] ", "]\n", 1)) == {"reading": {"units": ["d=mm"]}}


def test_error_names_the_flag_or_the_key_that_was_used(run_command, capsys):
    form = "b_w*d*sqrt(fc)*?"
    assert (
        run_command("fit", "synthetic-beams", "--target", "V_u", "--form", form, "--max-size", "2", "--jobs", "1") == 2
    )
    assert "--max-size 2 is smaller" in capsys.readouterr().err
    sections = f'[tests]\ntarget = "V_u"\n[search]\nmax_size = 2\n[steering]\nform = "{form}"'
    Path("study.toml").write_text(f'format = 1\ndata = "synthetic-beams"\n{sections}', encoding="utf-8")
    assert run_command("run", "study.toml", "--jobs", "1") == 2
    assert "[search] max_size = 2 is smaller" in capsys.readouterr().err
