"""LibreOffice recalculates the workbooks. openpyxl enters the inputs, which also drops every cached value."""

import io

import numpy as np
import openpyxl
import pytest

from eqgen.export.languages.excel import to_excel
from eqgen.expressions import Equation, NamedTerm, Symbol, Variable, call, substitute
from tests.export.examples import (
    RANDOM_EXAMPLE_COUNT,
    SPECIAL_TEXTS,
    Example,
    build_examples,
    build_special_text_equation,
)
from tests.expressions.random_equations import generate_random_equation, generate_random_rows


def load_workbook(content, cached=False):
    return openpyxl.load_workbook(io.BytesIO(content), data_only=cached)


def read_column(book, heading):
    sheet = book["Tests"]
    return [
        cell.value
        for cell in sheet[next(header.column_letter for header in sheet[1] if header.value.startswith(heading))][1:]
    ]


def to_numbers(cells):
    return [cell if isinstance(cell, int | float) else np.nan for cell in cells]


def read_calculator(book):
    """Return the result and the range flag."""
    rows = list(book["Calculator"].iter_rows(values_only=True))
    flag = next(index for index, row in enumerate(rows) if row[0] == "Range of validity")
    return rows[flag - 1][1], rows[flag][1]


def enter_inputs(content, values):
    book = load_workbook(content)
    for row, value in enumerate(values, start=5):
        cell = book["Calculator"].cell(row, 2)
        cell.value = value
        if isinstance(value, str):
            cell.data_type = "s"
    return book


@pytest.fixture
def recalculate(run_office, tmp_path):
    def recalculate_books(books):
        names = [f"{number}.xlsx" for number in range(len(books))]
        for name, book in zip(names, books, strict=True):
            book.save(tmp_path / name)
        run_office("--convert-to", "xlsx", "--outdir", "done", *names)
        return [load_workbook((tmp_path / "done" / name).read_bytes(), cached=True) for name in names]

    return recalculate_books


def test_the_calculator_and_the_tests_agree_with_the_equation(recalculate):
    random, special = build_examples()[:RANDOM_EXAMPLE_COUNT], build_examples()[RANDOM_EXAMPLE_COUNT:]
    categorical = [example for example in special if "kind" in example.rows]
    examples = [*random[:6], *(example for example in special if "kind" not in example.rows), *categorical[8:15:2]]
    contents = [to_excel(example.equation, example.rows) for example in examples]
    books = recalculate(
        [enter_inputs(content, example.get_arguments(1)) for content, example in zip(contents, examples, strict=True)]
    )
    for example, content, live in zip(examples, contents, books, strict=True):
        predicted = f"{example.equation.target.name} predicted"
        for book in (live, load_workbook(content, cached=True)):
            outside = [flag == "OUTSIDE" for flag in read_column(book, "range of validity")]
            example.assert_matches(to_numbers(read_column(book, predicted)), outside, example.is_spreadsheet_safe)
        assert read_calculator(live) == (
            pytest.approx(read_column(live, predicted)[1]),
            read_column(live, "range of validity")[1],
        )


def test_random_formulas_agree_cell_by_cell(recalculate):
    rows, terms, examples = generate_random_rows(0, 8), [], [generate_random_equation(seed) for seed in range(200)]
    for number, equation in enumerate(examples):
        inlined = substitute(equation.expression, {term.variable.name: term.expression for term in equation.terms})
        terms.append(NamedTerm(Variable(f"y{number}_"), inlined))
    total = call("+", *(Symbol(term.variable.name) for term in terms))
    combined = Equation(Variable("total"), total, tuple(map(Variable, rows)), tuple(terms))
    (book,) = recalculate([load_workbook(to_excel(combined, rows))])
    for number, equation in enumerate(examples):
        example = Example(equation, rows)
        example.assert_matches(to_numbers(read_column(book, f"y{number}_")), np.zeros(8), example.is_spreadsheet_safe)


def test_a_blank_an_unknown_level_or_an_undefined_formula_gives_no_number(recalculate):
    equation = Equation.parse('y = sqrt(x + 1)*lookup(kind, "air": 2, "a*": 3)').with_validity({"x": np.array([0, 9])})
    cases = [[3, "air"], [15, "a*"], [None, "air"], [3, "AIR"], [3, None], [-2, "air"]]
    results = list(map(read_calculator, recalculate([enter_inputs(to_excel(equation), case) for case in cases])))
    assert results[:3] == [(4, "inside"), (12, "OUTSIDE"), ("#N/A", "input missing")]
    assert all(result.startswith("#") for result, _ in results[3:])


def test_rows_with_missing_values_have_no_prediction():
    tests = {"x": [2, np.nan, 2], "kind": ["air", "air", ""]}
    book = load_workbook(to_excel(build_special_text_equation("air"), tests, [-5, 1, 1]), cached=True)
    assert read_column(book, "y predicted") == [4, "#NUM!", "#NUM!"]
    assert read_column(book, "test/predicted")[0] == -1.25


def test_users_text_stays_text_and_negative_numbers_stay_numbers():
    for text in SPECIAL_TEXTS:
        book = load_workbook(
            to_excel(build_special_text_equation(text), {"x": [-3], "kind": [text]}, [-1], {text: [text]})
        )
        formulas = [cell.value for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
        assert formulas
        assert not any(text in formula for formula in formulas)
        assert (book["Tests"]["A2"].data_type, book["Tests"]["B2"].value) == ("s", -3)
