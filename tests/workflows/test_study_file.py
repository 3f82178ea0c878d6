import tomllib
from pathlib import Path

import pytest
import tomli_w

from eqgen import Steering
from eqgen.core.errors import InputError
from eqgen.workflows.study_file import load_study_file

SAMPLE = Path(__file__).with_name("study_format_1.toml")
TEXT = SAMPLE.read_text(encoding="utf-8")


def test_a_study_file_of_format_1_is_read_and_written_back_whole():
    config = load_study_file(SAMPLE)
    assert config.data == SAMPLE.parent / "../beams.xlsx"
    assert (config.settings.seed, config.ledger.correct[0].new) == (3, 30)
    expected = tomllib.loads(TEXT)
    expected["search"]["structure"] = "free"  # The only search that there was when the file was saved.
    assert tomllib.loads(config.to_toml(SAMPLE.parent)) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "format 2.*Upgrade eqgen"),
        ("format = 1", "", "no format number"),
        ("[tests]", "[tests", "damaged"),
        ("[search]", "[serch]", '"serch" is not a setting'),
        ('target = "V"', "", "target"),
        ("seed = 3", 'seed = "3"', "seed must be a whole number"),
        ('["V > V_flex"]', "1", "flags must be a list"),
        ("[[ledger.alias]]", "[ledger.alias]", r"Head each with \[\[ledger.alias\]\]"),
        ("[[ledger.alias]]", "[[ledger.merge]]", 'no "merge"'),
        ('reason = "Entered in psi"', "", r"Entry 1 of \[\[ledger.correct\]\] gives no reason"),
    ],
)
def test_a_damaged_or_newer_study_file_is_refused_by_name(tmp_path, old, new, message):
    (tmp_path / "study.toml").write_text(TEXT.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=f"study.toml.*{message}"):
        load_study_file(tmp_path / "study.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('command = "sweep"', 'command must be "fit", "train" or "trends"'),
        ('command = "train"\n[steering]', '"steering" is not a setting'),
        ('command = "train"\n[options]\nkeep_far = true', '"keep_far" is not a setting'),
        ('command = "trends"\n[options]\nseed = -1', "`seed` must be"),
    ],
)
def test_a_setting_of_another_command_is_refused(tmp_path, text, message):
    study = f'format = 1\ndata = "concrete"\n{text}\n[tests]\ntarget = "f_c"'
    (tmp_path / "study.toml").write_text(study, encoding="utf-8")
    with pytest.raises(InputError, match=f"study.toml.*{message}"):
        load_study_file(tmp_path / "study.toml")


def test_engine_options_with_integer_keys_can_be_saved():
    steering = Steering(engine="pysr", engine_options={"operators": {2: ["+", "*"]}})
    assert tomllib.loads(tomli_w.dumps(steering.to_toml()))["engine_options"] == {"operators": {"2": ["+", "*"]}}
