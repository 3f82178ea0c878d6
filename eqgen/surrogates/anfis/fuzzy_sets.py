"""The antecedents of fuzzy rules: membership functions, firing strengths, their gradients, and linguistic labels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.expressions import Variable
from eqgen.surrogates.scaling import Scaling, VariableRanges

MEMBERSHIPS = ("gaussian", "bell")
FIRINGS = ("product", "minimum")

# Bounds on a set's centre, ln(width) and ln(slope), for inputs scaled to [-1, 1].
_LOWER_BOUNDS = np.array([[-1.0], [np.log(0.02)], [0.0]])
_UPPER_BOUNDS = np.array([[1.0], [np.log(20.0)], [np.log(6.0)]])
_MAX_INPUT = 1e20  # A larger scaled input could overflow a bell's power.
_EPSILON = 1e-30  # Keeps ln(z²) finite at a set's centre.
_LABELS_BY_SET_COUNT = {
    1: ("anything",),
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("very low", "low", "high", "very high"),
    5: ("very low", "low", "medium", "high", "very high"),
}


def compute_energy(z: FloatArray, slopes: FloatArray | float | None) -> FloatArray:
    """Return −ln(membership grade) at `z` widths from the centre of a bell, or of a Gaussian if `slopes` is None."""
    if slopes is None:
        return 0.5 * np.square(z)
    return np.log1p(np.exp(slopes * np.log(np.square(z) + _EPSILON)))


@dataclass(frozen=True, eq=False)
class Antecedents:
    """The fuzzy sets of all inputs in flat arrays. `sets_of_rule[r, i]` is the index of rule r's set on input i.

    With z = (x − centre) / width, a Gaussian set's grade is exp(−z²/2) and a bell's is 1 / (1 + |z|^(2·slope)).
    Grades are represented as energies, −ln(grade), so that rules keep their order where every grade underflows.
    """

    membership: str
    firing: str
    input_of_set: IntArray
    sets_of_rule: IntArray
    centres: FloatArray
    widths: FloatArray
    slopes: FloatArray

    @property
    def parameters(self) -> FloatArray:
        """The trainable parameters: one row each of centres, ln(widths) and ln(slopes)."""
        return np.array([self.centres, np.log(self.widths), np.log(self.slopes)])

    def with_parameters(self, parameters: FloatArray) -> Antecedents:
        centres, log_widths, log_slopes = np.clip(parameters, _LOWER_BOUNDS, _UPPER_BOUNDS)
        return replace(self, centres=centres, widths=np.exp(log_widths), slopes=np.exp(log_slopes))

    def to_physical_units(self, scaling: Scaling) -> Antecedents:
        """The sets of constant inputs are dropped, because their grade is always 1."""
        is_varying = scaling.span > 0
        mask = is_varying[self.input_of_set]
        columns = self.input_of_set[mask]
        return replace(
            self,
            input_of_set=columns,
            sets_of_rule=(np.cumsum(mask) - 1)[self.sets_of_rule[:, is_varying]],
            centres=scaling.origin[columns] + scaling.span[columns] * self.centres[mask],
            widths=scaling.span[columns] * self.widths[mask],
            slopes=self.slopes[mask],
        )

    def compute_z(self, inputs: FloatArray) -> FloatArray:
        """Return z with the shape (sets, samples), from `inputs` with the shape (inputs, samples)."""
        z = inputs[self.input_of_set]
        z -= self.centres[:, None]
        z *= 1 / self.widths[:, None]
        return z

    def compute_set_energies(self, z: FloatArray) -> FloatArray:
        return compute_energy(z, self.slopes[:, None] if self.membership == "bell" else None)

    def compute_rule_energies(self, set_energies: FloatArray) -> FloatArray:
        """Return −ln(firing strength): a product of grades is a sum of energies, and their minimum a maximum."""
        energies = set_energies[self.sets_of_rule]
        return energies.sum(axis=1) if self.firing == "product" else energies.max(axis=1, initial=0.0)

    def compute_strengths(self, inputs: FloatArray) -> FloatArray:
        """Return the normalised firing strengths, with the shape (rules, samples)."""
        z = self.compute_z(np.clip(inputs, -_MAX_INPUT, _MAX_INPUT))
        energies = self.compute_rule_energies(self.compute_set_energies(z))
        # The floor avoids subnormal numbers, which make the later matrix products a hundred times slower.
        strengths = np.exp(np.maximum(energies.min(axis=0) - energies, -100.0))
        return strengths / strengths.sum(axis=0)

    def compute_gradient(self, inputs: FloatArray, rule_gradient: FloatArray) -> FloatArray:
        """Return a loss's gradient in `parameters`, from `rule_gradient`, its gradient in ln(firing strength)."""
        z = self.compute_z(inputs)
        set_gradient = self._compute_set_gradient(z, rule_gradient)
        if self.membership == "gaussian":
            z_gradient = set_gradient * z
            slope_gradient = np.zeros_like(self.slopes)
        else:
            squares = np.square(z) + _EPSILON
            log_powers = self.slopes[:, None] * np.log(squares)
            powers = np.exp(log_powers)
            log_power_gradient = set_gradient * powers / (1 + powers)
            z_gradient = log_power_gradient * (2 * self.slopes[:, None]) * z / squares
            slope_gradient = -np.vecdot(log_power_gradient, log_powers)
        return np.array([z_gradient.sum(axis=1) / self.widths, np.vecdot(z_gradient, z), slope_gradient])

    def _compute_set_gradient(self, z: FloatArray, rule_gradient: FloatArray) -> FloatArray:
        """Propagate each rule's gradient to all its sets, or with minimum firing to the one with the least grade."""
        rule_count, sample_count = rule_gradient.shape
        rules = np.arange(rule_count)[:, None]
        if self.firing == "product":
            incidence = np.zeros((len(z), rule_count))
            incidence[self.sets_of_rule, rules] = 1.0
            return incidence @ rule_gradient
        active_sets = self.sets_of_rule[rules, self.compute_set_energies(z)[self.sets_of_rule].argmax(axis=1)]
        indices = active_sets * sample_count + np.arange(sample_count)
        return np.bincount(indices.ravel(), rule_gradient.ravel(), z.size).astype(float, copy=False).reshape(z.shape)


@dataclass(frozen=True)
class FuzzySet:
    """`centre` and `width` are in the input's unit. A Gaussian set has no `slope`."""

    input: Variable
    label: str
    centre: float
    width: float
    slope: float | None

    def grade(self, values: ArrayLike) -> FloatArray:
        return np.exp(-compute_energy((np.asarray(values, dtype=float) - self.centre) / self.width, self.slope))


def list_fuzzy_sets(antecedents: Antecedents, ranges: VariableRanges) -> tuple[FuzzySet, ...]:
    sets = antecedents.to_physical_units(ranges.input_scaling)
    # Ordinal labels would mislead for clusters: a "low" and a "high" cluster may hardly differ in this input.
    is_grid = len(sets.centres) < sets.sets_of_rule.size or sets.sets_of_rule.shape[1] == 1
    fuzzy_sets = []
    for index, column in enumerate(sets.input_of_set):
        variable, centre = ranges.inputs[column], float(sets.centres[index])
        indices = np.flatnonzero(sets.input_of_set == column).tolist()
        if is_grid and (labels := _LABELS_BY_SET_COUNT.get(len(indices))):
            label = labels[sorted(indices, key=sets.centres.__getitem__).index(index)]
        else:
            decimals = 2 - int(
                np.floor(np.log10(ranges.high[column] - ranges.low[column]))
            )  # 1% of the range or finer.
            label = f"about {round(centre, decimals):z.12g} {variable.unit}".rstrip(" -")
        slope = float(sets.slopes[index]) if sets.membership == "bell" else None
        fuzzy_sets.append(FuzzySet(variable, label, centre, float(sets.widths[index]), slope))
    return tuple(fuzzy_sets)


def format_antecedents(antecedents: Antecedents, ranges: VariableRanges) -> list[str]:
    """Return each rule's condition, such as "C is high AND t is low"."""
    sets = list_fuzzy_sets(antecedents, ranges)
    return [
        " AND ".join(f"{sets[index].input.name} is {sets[index].label}" for index in indices) or "anything"
        for indices in antecedents.to_physical_units(ranges.input_scaling).sets_of_rule
    ]
