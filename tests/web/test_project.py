import os
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest

from eqgen import InputError
from eqgen.core.options import option_formatter
from eqgen.web import edits
from eqgen.web.labels import format_label
from eqgen.web.project import Project, Stage
from eqgen.web.workspace import Workspace
from eqgen.workflows.ledger.editing import add_entries


@pytest.fixture(autouse=True)
def control_labels():
    with option_formatter.set(format_label):
        yield


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "projects")


@pytest.fixture
def project(workspace, beams):
    opened = workspace.open_project(workspace.create_from_upload("beams.csv", beams.to_csv(index=False).encode()))
    opened.edit_config(lambda state: edits.assign_role(state, "V", edits.TARGET))
    return opened


def set_fields(project, section, **values):
    project.edit_config(lambda state: edits.replace_fields(state.config, section, **values))


def read_study(project):
    return tomllib.loads(project.path.read_text(encoding="utf-8"))


def test_a_rename_follows_the_column_into_every_list_and_the_ledger(project):
    correction = {"rows": [2], "column": "f_c", "new": 30, "reason": "retyped"}
    project.edit_file(lambda path, _: add_entries(path, {"correct": [correction]}))
    set_fields(project, "dataset_options", inputs=["d", "f_c"])
    project.edit_config(lambda state: edits.set_steered(state, "f_c", increasing=True))
    project.edit_config(lambda state: edits.set_unit(state, "f_c", "ksi"))
    for old, new in (("f_c", "f"), ("f", "f_ck"), ("V", "V_u")):
        project.edit_config(partial(edits.rename_column, name=old, text=new))
    study = read_study(project)
    assert study["reading"] == {"units": ["f_ck=ksi"], "rename": ["f_c=f_ck", "V=V_u"]}
    assert study["tests"] == {"target": "V_u", "inputs": ["d", "f_ck"]}
    assert study["steering"] == {"increasing": ["f_ck"]}
    assert Project(project.directory).state.prepared.dataset.columns["f_ck"][0] == 30


def test_a_former_target_does_not_become_an_input(project):
    project.edit_config(lambda state: edits.assign_role(state, "d", edits.TARGET))
    assert list(project.state.prepared.dataset.input_columns) == ["f_c"]


def test_a_defined_target_excludes_the_columns_that_it_comes_from(project):
    project.edit_config(lambda state: edits.add_definition(state, "v = V/d"))
    project.edit_config(lambda state: edits.assign_role(state, "v", edits.TARGET))
    assert list(project.state.prepared.dataset.input_columns) == ["f_c"]


@pytest.mark.parametrize(
    ("section", "values", "message"),
    [
        ("dataset_options", {"where": "d >"}, "d >"),
        ("dataset_options", {"where": "d > 5000"}, "too few rows"),
        ("read_options", {"header_row": 900}, "Header row"),
        ("steering", {"form": "k*(d"}, r"k\*\(d"),
        ("steering", {"start": "../../equation.json"}, "names a file"),
        ("steering", {"form": "/elsewhere/code.toml"}, "names a file"),
    ],
)
def test_a_refused_edit_changes_nothing(project, section, values, message):
    text, state = project.path.read_bytes(), project.state
    with pytest.raises(InputError, match=message):
        set_fields(project, section, **values)
    assert (project.path.read_bytes(), project.state) == (text, state)


def test_comments_and_changes_by_another_program_survive_an_edit(project):
    add_entries(project.path, {"exclude": [{"rows": [3], "reason": "bond"}]})
    text = (
        project.path.read_text().replace("[tests]", "# Agreed in May\n[tests]").replace("seed = 0", "seed = 7  # mine")
    )
    project.path.write_text(text + "# Checked against the paper\n")
    set_fields(project, "steering", increasing=["d"])
    study, text = read_study(project), project.path.read_text()
    assert (study["search"]["seed"], study["steering"]) == (7, {"increasing": ["d"]})
    assert study["ledger"] == {"exclude": [{"rows": [3], "reason": "bond"}]}
    assert all(comment in text for comment in ("# Agreed in May", "# mine", "# Checked against the paper"))


def test_undo_restores_the_study_file_and_its_lock(project):
    text = project.path.read_bytes()
    project.edit_file(lambda path, _: add_entries(path, {"exclude": [{"rows": [3], "reason": "bond"}]}))
    assert len(project.state.prepared.dataset) == 199
    project.undo()
    assert (project.path.read_bytes(), len(project.state.prepared.dataset)) == (text, 200)
    assert not (project.directory / "study.lock").exists()


def test_simultaneous_edits_are_all_saved(project):
    def add_comparison(number):
        project.edit_config(lambda state: replace(state.config, compare=(*state.config.compare, f"{number}*d")))

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(add_comparison, range(1, 5)))
    assert sorted(read_study(project)["compare"]) == ["1*d", "2*d", "3*d", "4*d"]


@pytest.mark.parametrize(
    "name", ["../../escape.csv", r"C:\Users\escape.csv", "study.toml", "NUL.csv", "..", "a<b>?.csv"]
)
def test_an_upload_stays_in_its_project_whatever_its_name(workspace, beams, name):
    project = workspace.open_project(workspace.create_from_upload(name, beams.to_csv(index=False).encode()))
    assert project.directory.parent == workspace.root
    assert project.state.config.data.parent == project.directory / "data"
    assert len(project.state.table) == 200


def test_an_unreadable_upload_leaves_nothing(workspace):
    with pytest.raises(InputError, match="damaged"):
        workspace.create_from_upload("tests.xlsx", b"PK\x03\x04 truncated")
    assert list(workspace.root.iterdir()) == []


def test_a_workbook_of_several_tables_waits_for_a_sheet(workspace, beams, tmp_path):
    import pandas as pd

    with pd.ExcelWriter(path := tmp_path / "two.xlsx") as writer:
        beams.to_excel(writer, sheet_name="All", index=False)
        beams[:50].to_excel(writer, sheet_name="Some", index=False)
    project = workspace.open_project(workspace.create_from_upload(path.name, path.read_bytes()))
    assert project.state.stage == Stage.NOTHING
    project.edit_config(lambda state: edits.select_sheet(state, "Some"), Stage.TABLE)
    assert len(project.state.table) == 50


def test_a_project_outside_the_workspace_is_not_opened(project, tmp_path):
    with pytest.raises(InputError, match="has no project"):
        Workspace(tmp_path / "other").open_project("../projects/beams")


def save_data(project, frame):
    frame.to_csv(project.state.config.data, index=False)
    os.utime(project.state.config.data, ns=(0, 0))
    project.reload_if_changed()


def test_saving_the_data_file_outdates_results_and_keeps_undo(project, beams):
    set_fields(project, "dataset_options", inputs=["d"])
    digest = project.state.hash_tests()
    save_data(project, beams.assign(**{"f_c [MPa]": 2 * beams["f_c [MPa]"]}))
    assert project.state.hash_tests() != digest
    assert project.can_undo


def test_a_typed_ledger_entry_follows_its_test_when_the_file_is_sorted(project, beams):
    project.path.write_text(project.path.read_text() + '[[ledger.exclude]]\nrows = [2]\nreason = "bond"\n')
    project.reload_if_changed()
    save_data(project, beams[::-1])
    assert project.state.prepared.dataset.measured.tolist() == beams["V [kN]"][:0:-1].tolist()


def test_renaming_a_corrected_column_keeps_the_ledgers_comments(project):
    add_entries(project.path, {"correct": [{"rows": [2], "column": "d", "new": 500, "reason": "retyped"}]})
    project.path.write_text(project.path.read_text().replace('column = "d"', 'column = "d"  # Table 3'))
    project.edit_config(partial(edits.rename_column, name="d", text="h"))
    assert 'column = "h"  # Table 3' in project.path.read_text()
