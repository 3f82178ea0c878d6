"""Converts an ANFIS to an equation: the mean of the rules' outputs H, weighted by their firing strengths W."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.expressions import Equation, Expr, Number, Symbol, call
from eqgen.surrogates.anfis.fuzzy_sets import Antecedents
from eqgen.surrogates.anfis.hybrid_learning import RuleBase
from eqgen.surrogates.scaling import VariableRanges
from eqgen.surrogates.unfolding import rounding
from eqgen.surrogates.unfolding.builder import EquationBuilder, build_number, build_weighted_sum, join_operands

_MAX_ENERGY = 600.0  # exp(-600) does not underflow.
_HALF, _ONE = Number(0.5), Number(1.0)


def unfold_rules(rules: RuleBase, ranges: VariableRanges) -> Equation:
    rounded, builder = _round_rules(rules, ranges), EquationBuilder(ranges)
    sets = rounded.antecedents
    max_set_energies = sets.compute_set_energies(_compute_endpoint_z(sets, ranges)).max(axis=1, keepdims=True)
    can_underflow = sets.compute_rule_energies(max_set_energies).min() >= _MAX_ENERGY
    strengths = (_add_relative_strengths if can_underflow else _add_strengths)(sets, builder)
    products = []
    for number, (strength, weights) in enumerate(zip(strengths, rounded.coefficients, strict=True), start=1):
        consequent = build_weighted_sum(weights, builder.inputs)
        output = builder.add_term("H", number, consequent, f"output of rule {number}", ranges.target.unit)
        products.append(call("*", strength, output))
    return builder.build_equation(call("/", join_operands("+", products, 0.0), join_operands("+", strengths, 1.0)))


def build_consequents(rules: RuleBase, ranges: VariableRanges) -> list[Expr]:
    inputs = [Symbol(variable.name) for variable in ranges.inputs]
    return [build_weighted_sum(weights, inputs) for weights in _round_rules(rules, ranges).coefficients]


def _round_rules(rules: RuleBase, ranges: VariableRanges) -> RuleBase:
    """Return `rules` in physical units, with the fewest digits that keep the prediction within tolerance."""
    sets = rules.antecedents.to_physical_units(ranges.input_scaling)
    coefficients = rounding.fold_input_scaling(rules.coefficients, ranges.input_scaling)
    coefficients = rounding.fold_output_scaling(coefficients, ranges.target_scaling)
    box = rounding.Box.from_range(ranges.low, ranges.high)
    max_output_difference = max(box.apply_affine(coefficients - row).magnitude.max() for row in coefficients)
    parameters = np.array([sets.centres, sets.widths, 2 * sets.slopes])

    def round_weights(digits: IntArray) -> RuleBase:
        centres, widths, powers = rounding.round_significant(parameters, digits[: parameters.size].reshape(3, -1))
        rounded_sets = replace(sets, centres=centres, widths=widths, slopes=powers / 2)
        return RuleBase(rounded_sets, box.round_weights(coefficients, digits[parameters.size :]))

    def bound_error(rounded: RuleBase) -> float:
        """If no firing strength changes by over a factor of exp(ε), the total variation distance is ≤ tanh(ε/2)."""
        errors = _bound_energy_errors(sets, rounded.antecedents, ranges)
        if not np.isfinite(errors).all():
            return np.inf
        distance = np.tanh(sets.compute_rule_energies(errors[:, None]).max() / 2)
        return float(box.bound_error(coefficients, rounded.coefficients).max() + distance * max_output_difference)

    count = parameters.size + coefficients.size
    return rounding.minimize_digits(count, round_weights, bound_error, rounding.compute_tolerance(ranges))


def _compute_endpoint_z(sets: Antecedents, ranges: VariableRanges) -> FloatArray:
    return sets.compute_z(np.column_stack([ranges.low, ranges.high]))


def _bound_energy_errors(exact: Antecedents, rounded: Antecedents, ranges: VariableRanges) -> FloatArray:
    """Return, for each set, a bound on the change in −ln(grade) over its input's range."""
    z, rounded_z = _compute_endpoint_z(exact, ranges), _compute_endpoint_z(rounded, ranges)
    if exact.membership == "gaussian":
        return np.abs(rounded_z - z).max(axis=1) * np.abs(rounded_z + z).max(axis=1) / 2
    # ln(1 + |z|^p) changes by at most p per unit of z or of ln(width), and by max(ln|z|, 1/(e·p)) per unit of p.
    powers = 2 * np.array([exact.slopes, rounded.slopes])
    centre_error = np.abs(rounded.centres - exact.centres) / np.minimum(exact.widths, rounded.widths)
    log_width_error = np.abs(np.log(rounded.widths / exact.widths))
    power_sensitivity = np.maximum(np.log(np.abs(rounded_z).max(axis=1)), 1 / (np.e * powers.min(axis=0)))
    return powers[0] * (centre_error + log_width_error) + np.ptp(powers, axis=0) * power_sensitivity


def _add_strengths(sets: Antecedents, builder: EquationBuilder) -> list[Symbol]:
    """Add the textbook terms: a membership grade mu for each set, and a firing strength W for each rule."""
    grades = []
    for subscript, power in _iter_powers(sets, builder.inputs):
        if sets.membership == "gaussian":
            grade = call("exp", call("neg", call("*", _HALF, power)))
        else:
            grade = call("/", _ONE, call("+", _ONE, power))
        grades.append(builder.add_term("mu", subscript, grade, "grade of membership"))
    operator = "*" if sets.firing == "product" else "min"
    strengths = (join_operands(operator, [grades[index] for index in indices], 1.0) for indices in sets.sets_of_rule)
    return [builder.add_term("W", number, term, f"firing of rule {number}") for number, term in enumerate(strengths, 1)]


def _add_relative_strengths(sets: Antecedents, builder: EquationBuilder) -> list[Symbol]:
    """Add firing strengths relative to the largest, which avoids 0/0 where all of them would underflow."""
    set_energies, rule_energies, strengths = [], [], []
    for subscript, power in _iter_powers(sets, builder.inputs):
        energy: Expr = call("*", _HALF, power) if sets.membership == "gaussian" else call("ln", call("+", _ONE, power))
        set_energies.append(builder.add_term("D", subscript, energy, "-ln of a grade of membership"))
    operator = "+" if sets.firing == "product" else "max"
    for number, indices in enumerate(sets.sets_of_rule, start=1):
        energy = join_operands(operator, [set_energies[index] for index in indices], 0.0)
        rule_energies.append(builder.add_term("E", number, energy, "-ln of a rule's firing"))
    minimum = builder.add_term("E", "min", join_operands("min", rule_energies, 0.0), "-ln of the strongest firing")
    for number, energy in enumerate(rule_energies, start=1):
        strength = call("exp", call("+", minimum, call("neg", energy)))
        strengths.append(builder.add_term("W", number, strength, f"relative firing of rule {number}"))
    return strengths


def _iter_powers(sets: Antecedents, inputs: list[Symbol]) -> Iterator[tuple[str, Expr]]:
    """Yield each set's subscript, such as T_2, and z² for a Gaussian or |z|^(2·slope) for a bell."""
    for index, column in enumerate(sets.input_of_set):
        subscript = f"{inputs[column].name}_{np.count_nonzero(sets.input_of_set[: index + 1] == column)}"
        offset = build_weighted_sum(np.array([1.0, -sets.centres[index]]), [inputs[column]])
        z = call("/", offset, build_number(sets.widths[index]))
        if sets.membership == "gaussian":
            yield subscript, call("^", z, Number(2.0))
        else:
            yield subscript, call("^", call("abs", z), build_number(2 * sets.slopes[index]))
