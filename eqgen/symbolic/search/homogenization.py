"""Writes a searched term as a homogeneous equation, with named reference values and the unit conversion last."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.data.dataset import Dataset
from eqgen.expressions import Call, Equation, Expr, NamedTerm, Number, Symbol, Variable, call
from eqgen.expressions.analysis.dimensions import homogeneity
from eqgen.expressions.ast.definitions import name_reference
from eqgen.symbolic.canonical.conversion import ExpressionBuilder
from eqgen.symbolic.canonical.reference_values import HomogeneousForm, Quantity, is_fractional
from eqgen.symbolic.canonical.template import PLACEHOLDER, SearchTemplate, build_quotient, split_fraction
from eqgen.symbolic.canonical.terms import ONE, Term
from eqgen.units import read_unit

_ROUND_MANTISSAS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)


class Homogenizer:
    """`like_inputs` is as for `ExpressionBuilder`. If the unit of the template's ? is unknown, no term is changed.

    With `is_exact`, each reference that is not fitted is 1, so that the constants of an exact law keep their digits.
    """

    def __init__(
        self, dataset: Dataset, template: SearchTemplate, like_inputs: list[list[int]], is_exact: bool = False
    ) -> None:
        self._dataset, self._template, self._like_inputs, self._is_exact = dataset, template, like_inputs, is_exact

    def build_form(self, expression: Term) -> HomogeneousForm:
        return HomogeneousForm(expression, self._quantities, (0.0,) * (len(self._dimensions) + 1))

    def has_fractional_unit(self, term: Term) -> bool:
        return is_fractional(self.build_form(Term(0.0)).compute_unit(term))

    def build_equation(self, expression: Term) -> Equation:
        form, references = self.build_form(expression), list[NamedTerm]()
        reserved = {self._dataset.target.name, *self._dataset.columns}
        for index, value in form.references:
            source = self._variables[index]
            reserved.add(name := name_reference(source.name, reserved))
            variable = Variable(name, source.unit, description=f"reference value of {source.name}")
            references.append(NamedTerm(variable, Number(value)))
        symbols = [Symbol(reference.variable.name) for reference in references]
        builder = ExpressionBuilder(self._template.arguments, self._dataset.levels, self._like_inputs, symbols)
        node = builder.build_expression(form.term)
        if form.conversion != 1:
            operator, factor = ("*", form.conversion) if form.conversion > 1 else ("/", 1 / form.conversion)
            numerator, denominator = split_fraction(node)
            node = call(operator, node, number := Number(float(round(factor))))
            if operator == "/" and self._template.expression != PLACEHOLDER:  # One quotient merges into the template.
                node = build_quotient(numerator, [*denominator, number])
            if form.is_sum and (others := form.term.factors[1:]):  # Beside the product, it would be one more constant.
                total, cofactor = (builder.build_expression(Term(ONE, x)) for x in (form.term.factors[:1], others))
                node = call("*", call(operator, total, number), cofactor)
        equation = self._template.restrict_range(self._dataset.build_equation(self._template.fill_placeholder(node)))
        return replace(equation, terms=(*references, *equation.terms)) if references else equation

    @cached_property
    def _variables(self) -> list[Variable]:
        """The template's arguments, and last the ?. Each has the unit "" if it is to be left as it is."""
        unit = self._find_placeholder_unit()
        known: dict[Expr, Variable] = {Symbol(v.name): v for v in self._dataset.inputs if unit is not None}
        known |= {call("neg", symbol): variable for symbol, variable in known.items()}
        arguments = [known.get(argument, Variable("")) for argument in self._template.arguments]
        return [*arguments, Variable(self._dataset.target.name, unit or "")]

    @cached_property
    def _dimensions(self) -> list[str]:
        return sorted({name for variable in self._variables for name, _ in read_unit(variable.unit).dimensions or ()})

    @cached_property
    def _quantities(self) -> list[Quantity]:
        quantities = []
        for variable in self._variables:
            unit = read_unit(variable.unit)
            if unit.dimensions is None or unit.has_offset:
                quantities.append(Quantity(None, 1.0))
                continue
            exponents = dict(unit.dimensions)
            # A percentage or an angle is used as the number that the table holds.
            log_factor = round(math.log10(unit.factor), 13) if exponents else 0.0
            vector = (*(float(exponents.get(name, 0)) for name in self._dimensions), log_factor)
            column = self._dataset.columns.get(variable.name, self._dataset.measured)
            value = 1.0 if self._is_exact else select_round_value(column)
            quantities.append(Quantity(vector, value, exponents == {"length": 1}))
        return quantities

    def _find_placeholder_unit(self) -> str | None:
        """Return the unit with which the ? makes the template homogeneous, or None if there is none."""
        dataset, node = self._dataset, self._template.expression
        while isinstance(node, Call) and node.operator in ("neg", "min", "max"):
            if not all(isinstance(limit, Number) for limit in node.operands[1:]):
                break
            node = node.operands[0]
        if node == PLACEHOLDER:
            return dataset.target.unit
        equation = dataset.build_equation(node)
        units = ["-", dataset.target.unit, *(variable.unit for variable in dataset.inputs)]
        divisor = "*".join(variable.unit for variable in equation.inputs if variable.unit.strip("-"))  # As in b*?.
        for unit in dict.fromkeys(units if equation.terms else [*units, f"{dataset.target.unit}/({divisor})"]):
            inputs = (*equation.inputs, Variable(PLACEHOLDER.name, unit))
            if homogeneity(replace(equation, inputs=inputs)).is_homogeneous:
                return unit
        # The ? in V_0*? corrects a given formula, which need not be homogeneous.
        formulas = (Symbol(term.variable.name) for term in dataset.terms if term.variable not in dataset.inputs)
        return "-" if any(node == call("*", formula, PLACEHOLDER) for formula in formulas) else None


def select_round_value(column: FloatArray) -> float:
    """Return a round number near the median magnitude of the non-zero values of `column`."""
    magnitudes = np.sort(np.abs(column[column != 0]))
    log = math.log10(magnitudes[len(magnitudes) // 2]) if len(magnitudes) else 0.0
    mantissa = min(_ROUND_MANTISSAS, key=lambda mantissa: abs(math.log10(mantissa) - log % 1))
    return float(f"{mantissa}e{math.floor(log)}")
