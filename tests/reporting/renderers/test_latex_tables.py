import re

from eqgen.reporting.document import Chapter, ColumnGroup, Section, build_grid
from eqgen.reporting.renderers.latex_tables import render_inline_tables, render_table_files


def build_grouped_grid(*sizes):
    header = [""]
    for number, size in enumerate(sizes):
        header += [(ColumnGroup(f"group {number}: "), "mean"), *["SD"] * (size - 1)]
    return build_grid(header, [["model", *["1234.567"] * sum(sizes)]])


def list_headings(latex):
    return [re.findall(r"multicolumn\{(\d+)\}\{c\}\{(group \d)\}", table) for table in latex.split(r"\toprule")[1:]]


def test_a_wide_table_splits_between_groups_of_columns():
    assert list_headings(render_inline_tables(build_grouped_grid(2, 3, 5))) == [
        [("2", "group 0"), ("3", "group 1")],
        [("5", "group 2")],
    ]


def test_a_group_wider_than_the_page_repeats_its_heading():
    first, second = list_headings(render_inline_tables(build_grouped_grid(12)))
    assert first[0][1] == second[0][1] == "group 0" and int(first[0][0]) + int(second[0][0]) == 12


def test_tables_with_the_same_title_get_their_own_files_and_labels():
    sections = [Section("../Scores, 50% (held out)", [build_grouped_grid(2)])] * 2
    files = render_table_files("check", [Chapter("Accuracy", sections)])
    assert list(files) == ["check-table-scores-50.tex", "check-table-scores-50-2.tex"]
    assert r"50\% (held out)}\label{tab:check-scores-50-2}" in files["check-table-scores-50-2.tex"]
