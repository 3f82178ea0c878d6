import pytest

from eqgen.expressions import Equation, Variable


@pytest.mark.parametrize(
    ("formula", "latex"),
    [
        ("f_ce = 0.74*(c/h)^0.27*f_c", r"f_{\mathrm{ce}} = 0.74\,\left(\frac{c}{h}\right)^{0.27}\,f_{c}"),
        ("y = c - (a + b)", r"y = c - \left(a + b\right)"),
        ("y = 0.00123*sqrt(rho)*2^x", r"y = 1.23 \times 10^{-3}\,\sqrt{\rho} \times 2^{x}"),
        ("y = ln(x)^2", r"y = \left(\ln\left(x\right)\right)^{2}"),
        ("y = -x^(2/3)/(1 + z)", r"y = -\frac{x^{2/3}}{1 + z}"),
        ("y = 2e8^x", r"y = \left(2 \times 10^{8}\right)^{x}"),
        ("y = f'c^2*`W/B`^3", r"y = {f'_{c}}^{2}\,(W/B)^{3}"),
        ("y = d50/d_50", r"y = \frac{\mathrm{d50}}{\mathrm{d\_50}}"),
        ("k = if(T <= 9, 1, 2)", r"k = \begin{cases} 1 & \text{if } T \le 9 \\ 2 & \text{otherwise} \end{cases}"),
        ("k = 2; y = k*x", "\\begin{aligned}\ny &= k\\,x \\\\\nk &= 2\n\\end{aligned}"),
    ],
)
def test_latex_preserves_order_and_precedence(formula, latex):
    assert Equation.parse(formula).to_latex() == latex


def test_notebook_display_uses_the_custom_symbol():
    equation = Equation.parse("y = 2*e", [Variable("e", latex=r"\varepsilon")])
    assert equation._repr_latex_() == r"$\displaystyle y = 2\,\varepsilon$"


def test_level_is_escaped():
    latex = Equation.parse(r'lookup(c, "50% & \input{x}": 1)').to_latex()
    assert r"50\% \& \textbackslash{}input\{x\}" in latex
