import keyword

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eqgen.expressions import Symbol, parse_expression, to_identifier, to_latex_symbol


@pytest.mark.parametrize(
    ("label", "name", "latex"),
    [
        ("f'c", "fc", "f'_{c}"),
        ("λ", "lambda_", r"\lambda"),
        ("lambda", "lambda_", r"\lambda"),
        ("a/d", "a_d", "(a/d)"),
        ("ρl", "rho_l", r"\rho_{l}"),
        ("µ", "mu", r"\mu"),
        ("ϕ", "phi", r"\phi"),
        ("f_cc", "f_cc", r"f_{\mathrm{cc}}"),
        ("d50", "d50", "d_{50}"),
        ("Tabs", "Tabs", r"\mathrm{Tabs}"),
        ("E", "E", "E"),
        ("fly ash", "fly_ash", r"\mathrm{fly}_{\mathrm{ash}}"),
        ("Größe", "Grosse", r"\mathrm{Grosse}"),
        ("强度", "QiangDu", r"\mathrm{QiangDu}"),
    ],
)
def test_labels_convert_to_identifiers_and_symbols(label, name, latex):
    assert (to_identifier(label), to_latex_symbol(label)) == (name, latex)


@given(st.text())
def test_any_label_converts_to_a_valid_identifier(label):
    name = to_identifier(label)
    assert name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    assert to_identifier(name) == name
    assert parse_expression(f"`{name}`") == Symbol(name)
