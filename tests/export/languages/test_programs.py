"""Each language's own compiler or interpreter runs every example, in one batch."""

import json
import re
from xml.sax.saxutils import escape

import numpy as np
import pytest

from eqgen.export import export_equation
from eqgen.export.code_generator import get_function_name
from eqgen.export.languages.javascript import to_javascript_function
from eqgen.expressions import Equation, Variable
from tests.export.examples import ROW_COUNT, Example, build_examples, build_special_text_equation

PROGRAMS = ["c", "fortran", "matlab", "javascript", "vba"]


def build_batch():
    """Return the examples, some of them again with an input that is NaN."""
    examples = list(build_examples())
    for example in examples[:20]:
        examples.append(Example(example.equation, example.rows | {"T": np.full(ROW_COUNT, np.nan)}))
    return examples


def export_source(example, language, number):
    """Return the export with its function renamed f0, f1, ..., so that one program can hold them all."""
    return re.sub(
        rf"\b{get_function_name(example.equation)}(?=\b|_module)",
        f"f{number}",
        export_equation(example.equation, language),
    )


def iter_calls(examples, format_text, format_number=repr):
    for index, example in enumerate(examples):
        for row in range(ROW_COUNT):
            yield (
                f"f{index}",
                [(format_text if isinstance(v, str) else format_number)(v) for v in example.get_arguments(row)],
            )


def check_output(examples, output):
    values = np.array(output.split(), float).reshape(len(examples), ROW_COUNT, 2)
    for example, rows in zip(examples, values, strict=True):
        example.assert_matches(*rows.T)


def test_c_agrees(run, tmp_path):
    examples = build_batch()
    sources = [
        export_source(example, "c", number).replace("eq_m", f"eq{number}_m") for number, example in enumerate(examples)
    ]
    lines = [
        f'r = {name}({", ".join([*arguments, "&o"])}); printf("%.17g %d\\n", r, o);'
        for name, arguments in iter_calls(
            examples, lambda text: '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'
        )
    ]
    main = ["#include <stdio.h>", "int main(void) { const double nan = NAN; double r; int o;", *lines, "return 0; }"]
    (tmp_path / "all.c").write_text("\n".join([*sources, *main, ""]), encoding="ascii")
    run("gcc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-Wno-tautological-compare", "all.c", "-lm", "-o", "all")
    check_output(examples, run(tmp_path / "all"))


def test_fortran_agrees_and_is_valid_in_both_source_forms(run, tmp_path):
    examples = build_batch()
    modules = "".join(export_source(example, "fortran", number) for number, example in enumerate(examples))
    (tmp_path / "free.f90").write_text(modules, encoding="ascii")
    # Renamed without moving the marks in column 73.
    fixed = (
        export_equation(example.equation, "fortran").replace("predict", f"f{n:06}")
        for n, example in enumerate(examples)
    )
    (tmp_path / "fixed.f").write_text("".join(fixed), encoding="ascii")
    run("gfortran", "-std=f2003", "-fsyntax-only", "fixed.f")
    run("gfortran", "-std=f2003", "-c", "free.f90")
    lines = [
        f"call {name}({', '.join([*arguments, 'r', 'o'])}); print *, r, merge(1, 0, o)"
        for name, arguments in iter_calls(
            examples,
            lambda text: "//".join(['""', *(f"char({byte})" for byte in text.encode())]),
            lambda value: f"{value:.17e}".replace("e", "d"),
        )
    ]
    head = [*(f"use f{number}_module" for number in range(len(examples))), "double precision r, nan; logical o"]
    (tmp_path / "main.f90").write_text("\n".join([*head, "r = 0; nan = r/r", *lines, "end", ""]), encoding="ascii")
    run("gfortran", "-ffree-line-length-none", "main.f90", "free.o", "-o", "all")
    check_output(examples, run(tmp_path / "all"))


def test_octave_agrees_on_scalars_and_on_arrays(run, tmp_path):
    def format_literal(value):
        return f"char([{' '.join(map(str, value.encode()))}])" if isinstance(value, str) else repr(value)

    examples, on_arrays = build_batch(), []
    for number, example in enumerate(examples):
        (tmp_path / f"f{number}.m").write_text(export_source(example, "matlab", number), encoding="ascii")
        columns = [example.rows[variable.name] for variable in example.equation.inputs]
        arrays = [
            ("{%s}" if c.dtype.kind == "U" else "[%s]") % ", ".join(map(format_literal, c.tolist())) for c in columns
        ]
        on_arrays.append(
            f"[r, o] = f{number}({', '.join(arrays)}); show([r .* ones(1, {ROW_COUNT}); o .* ones(1, {ROW_COUNT})]);"
        )
    on_scalars = [
        f"[r, o] = {name}({', '.join(arguments)}); show([r, o]);"
        for name, arguments in iter_calls(examples, format_literal)
    ]
    for lines in (on_scalars, on_arrays):
        script = ["show = @(x) fprintf('%.17g\\n', x);", *lines]
        (tmp_path / "main.m").write_text("\n".join(script), encoding="ascii")
        check_output(examples, run("octave", "--norc", "--no-history", "--quiet", "main.m"))


def test_octave_warns_unless_the_range_flag_is_asked_for(run, tmp_path):
    (tmp_path / "predict_y.m").write_text(
        export_equation(build_special_text_equation("air"), "octave"), encoding="ascii"
    )
    script = "predict_y(5, 'air'); [y, o] = predict_y(50, 'air'); disp(numel(lastwarn)); predict_y(50, 'air'); lastwarn"
    silent, warned = run("octave", "--norc", "--no-history", "--quiet", "--eval", script).splitlines()
    assert silent == "0"
    assert "outside the range of validity" in warned


def test_javascript_agrees(run, tmp_path):
    examples, lines = build_batch(), ['"use strict";']
    for number, example in enumerate(examples):
        (tmp_path / f"f{number}.js").write_text(export_source(example, "javascript", number), encoding="ascii")
        names = [variable.name for variable in example.equation.inputs]
        rows = json.dumps([dict(zip(names, example.get_arguments(row), strict=True)) for row in range(ROW_COUNT)])
        # Alternate between the function expression and the module.
        function = (
            f"({to_javascript_function(example.equation)})" if number % 2 else f'require("./f{number}.js").f{number}'
        )
        lines.append(f"for (const r of {rows}.map({function})) console.log(r.value, +(r.outside.length > 0));")
    (tmp_path / "main.js").write_text("\n".join(lines), encoding="ascii")
    check_output(examples, run("node", "main.js"))


def test_javascript_reports_the_violated_bound_and_rejects_text_for_a_number(run):
    function = to_javascript_function(build_special_text_equation("air"))
    script = f"""const f = {function}; console.log(f({{x: 50, kind: "air"}}).outside[0], f({{x: 5, kind: "?"}}).value);
    try {{ f({{x: "", kind: "air"}}) }} catch (error) {{ console.log(error.name) }}"""
    assert run("node", "-e", script).splitlines() == ["1 <= x <= 9 NaN", "TypeError"]


def test_basic_agrees_and_gives_errors_where_it_should(run_office, office_profile, tmp_path):
    def format_literal(text):
        units = np.frombuffer(text.encode("utf-16-le"), "<u2")
        return " & ".join(['""', *(f"ChrW({unit})" for unit in units)])

    examples = [*build_examples(), Example(Equation.parse("y = 1/x + sqrt(x)"), {"x": np.ones(ROW_COUNT)})]
    modules = {f"M{number}": export_source(example, "vba", number) for number, example in enumerate(examples)}
    lines = [
        f"Show {name}({', '.join([*arguments, 'True'])}) : Show IIf(IsError({name}({', '.join(arguments)})), 1, 0)"
        for name, arguments in iter_calls(examples, format_literal)
    ]
    lines += [f"Show f{len(examples) - 1}({invalid})" for invalid in ("0", "-1", "Empty", '"text"', "CVErr(2042)")]
    output = tmp_path / "results.txt"
    modules["Driver"] = "\n".join(
        [
            # Basic prints a fixed number of decimals, so the mantissa and the exponent go apart.
            'Sub Show(x)\nIf IsError(x) Then Print #1, "nan" : Exit Sub',
            "If x = 0 Then n = 0 Else n = Int(Log(Abs(x)) / Log(10))",
            'Print #1, Str(x / 10 ^ n) & "e" & n\nEnd Sub',
            *("Sub Main", f'Open "{output}" For Output As #1', *lines, "Close #1", "End Sub"),
        ]
    )
    install_basic(office_profile, modules)
    run_office("macro:///Standard.Driver.Main")
    values = output.read_text(encoding="ascii").split()
    assert [values.pop() for _ in range(5)] == ["nan"] * 5
    for example, rows in zip(examples, np.array(values, float).reshape(len(examples), ROW_COUNT, 2), strict=True):
        example.assert_matches(*rows.T, rows=example.is_spreadsheet_safe)
        is_finite = np.isfinite(rows[:, 0]) & example.is_well_posed
        np.testing.assert_allclose(rows[is_finite, 0], example.expected[is_finite], rtol=1e-9)
    assert np.mean([example.is_spreadsheet_safe for example in examples]) > 0.75


def install_basic(profile, modules):
    directory = profile / "user" / "basic" / "Standard"
    for name, code in modules.items():
        head = f'<script:module xmlns:script="http://openoffice.org/2000/script" script:name="{name}" '
        text = f'{head}script:language="StarBasic">Option VBASupport 1\n{escape(code)}</script:module>'
        (directory / f"{name}.xba").write_text(text, encoding="utf-8")
    elements = "".join(f'<library:element library:name="{name}"/>' for name in modules)
    library = '<library:library xmlns:library="http://openoffice.org/2000/library" library:name="Standard">'
    (directory / "script.xlb").write_text(f"{library}{elements}</library:library>", encoding="utf-8")


def test_vba_is_within_the_line_limits_of_the_editor():
    for example in build_examples():
        code = export_equation(example.equation, "vba")
        assert max(map(len, code.splitlines())) < 1023
        assert not re.search(r"(.* _\r\n){25}", code)


@pytest.mark.parametrize("language", PROGRAMS)
def test_the_comment_gives_formula_units_range_and_a_true_check_value(language):
    variables = [Variable("V", "kN", description="shear resistance"), Variable("d", "mm"), Variable("D", "m")]
    equation = Equation.parse("V = 2*d/D", variables).with_validity({"d": np.array([1, 9]), "D": np.array([4, 6])})
    code = export_equation(equation, language)
    for part in ["V = 2*d/D", "V: kN; shear resistance", "d: mm", "0.25 <= d/D <= 1.5"]:
        assert part in code
    call, value = re.search(r"Check value:\s+(.*)\s+.* gives (\S+)", code).groups()
    d, D = map(float, re.findall(r"[0-9]+(?:\.[0-9]+)?", call.replace("d0", "")))
    assert float(value) == pytest.approx(2 * d / D, rel=1e-9)


def test_javascript_contains_no_html_tag(special_text_equations):
    for equation in special_text_equations:
        assert not re.search(r"<[A-Za-z/!]", export_equation(equation, "javascript"))
