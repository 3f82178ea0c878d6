"""ANFIS as a scikit-learn regressor."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.expressions import Equation, to_text
from eqgen.parallel.blas import limit_blas_threads
from eqgen.surrogates import training
from eqgen.surrogates.anfis import initialization
from eqgen.surrogates.anfis.fuzzy_sets import (
    FIRINGS,
    MEMBERSHIPS,
    Antecedents,
    FuzzySet,
    format_antecedents,
    list_fuzzy_sets,
)
from eqgen.surrogates.anfis.hybrid_learning import RuleBase, run_hybrid_learning
from eqgen.surrogates.anfis.unfolding import build_consequents, unfold_rules
from eqgen.surrogates.scaling import VariableRanges
from eqgen.surrogates.serialization import SerializableRegressor, read_array
from eqgen.surrogates.training import require_choice, require_count, require_number

_SET_PARAMETERS = ("centres", "widths", "slopes")


class FewTestsWarning(UserWarning):
    """A model has more parameters than training rows."""


@dataclass(eq=False, repr=False)
class ANFIS(SerializableRegressor):
    """An adaptive neuro-fuzzy inference system: first-order Sugeno rules, fitted by hybrid learning.

    Parameters
    ----------
    sets : the number of fuzzy sets on each input. On a grid it may be a list, with a number for each input.
        None is 2 on a grid, and for "k-means" 2 to 8, with about five rows per coefficient.
    start : "k-means" and "subtractive" create one rule for each cluster of rows. "grid" (evenly spaced sets) and
        "k-means-grid" (each input clustered separately) create one for every combination of sets.
    membership : "gaussian" or "bell".
    firing : "product" or "minimum".
    radius : the radius of a subtractive cluster, as a fraction of each range. It determines the number of sets.
    ridge : the penalty that shrinks each rule's coefficients towards the linear regression of all rows.
    checking_fraction : the fraction of rows held out for early stopping if `fit` receives no checking set.
    max_epochs, patience : training stops after `max_epochs`, or after `patience` without a lower checking error.
    """

    _FILE_KIND, _FORMAT_VERSION = "ANFIS", 1

    sets: int | Sequence[int] | None = None
    _: KW_ONLY
    start: str = "k-means"
    membership: str = "gaussian"
    firing: str = "product"
    radius: float = 0.5
    ridge: float = 0.3
    checking_fraction: float = 0.15
    max_epochs: int = 100
    patience: int = 15
    random_state: int | None = 0

    def fit(self, X: Any, y: Any, checking: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        """`checking` is a pair (X, y) for early stopping. By default it is drawn from the rows, in whole `groups`."""
        self._check_parameters()
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        samples = training.validate_samples(self, X, y, sample_weight)
        sets = training.split_checking_set(self, samples, checking, groups, self.checking_fraction, seed)
        self.ranges_ = ranges = VariableRanges.from_data(X, y, samples.sample_weight)
        batch, checking_batch = training.scale_batches(*sets, ranges.input_scaling, ranges.target_scaling)
        with limit_blas_threads():
            layout = self._initialize_layout(batch.inputs[:-1].T, batch.target, np.random.default_rng(seed))
            self.initial_antecedents_ = layout.build_antecedents(self.membership, self.firing)
            epochs = run_hybrid_learning(self.initial_antecedents_, batch, self.ridge)
            self.rule_base_, _, history = training.select_best_epoch(
                epochs, RuleBase.compute_sse, batch, checking_batch, self.max_epochs, self.patience
            )
        self.history_, self.n_epochs_ = history.unscale(ranges.target_scaling), len(history.training) - 1
        self.notes_ = self._list_notes(len(batch))
        if self.notes_ and not training.is_quiet_fit.get():
            warnings.warn(self.notes_[0], FewTestsWarning, stacklevel=2)
        if self.max_epochs and not history.best_epoch:
            self.notes_ += (Message("surrogates.untrained_sets", has_checking=checking_batch is not None),)
        return self

    def predict(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        X = self.ranges_.input_scaling.scale(validate_data(self, X, dtype=np.float64, reset=False))
        blocks = training.Batch(training.append_ones(X), np.empty(len(X))).iter_blocks()
        with limit_blas_threads():
            scaled = np.concatenate([self.rule_base_.predict(block.inputs) for block in blocks])
        return self.ranges_.target_scaling.unscale(scaled)

    def rules(self) -> tuple[str, ...]:
        """Return each rule as IF ... THEN ... text in physical units, with the constants of `to_equation`."""
        check_is_fitted(self)
        antecedents = format_antecedents(self.rule_base_.antecedents, self.ranges_)
        consequents = map(to_text, build_consequents(self.rule_base_, self.ranges_))
        name = self.ranges_.target.name
        return tuple(f"IF {left} THEN {name} = {right}" for left, right in zip(antecedents, consequents, strict=True))

    @property
    def sets_(self) -> tuple[FuzzySet, ...]:
        """The fuzzy sets after training, ordered by input."""
        return list_fuzzy_sets(self.rule_base_.antecedents, self.ranges_)

    @property
    def initial_sets_(self) -> tuple[FuzzySet, ...]:
        """The fuzzy sets before training, in the order of `sets_`."""
        return list_fuzzy_sets(self.initial_antecedents_, self.ranges_)

    def to_equation(self) -> Equation:
        """Return the model in physical units. In its range of validity, it is within 0.1% of the target's range."""
        check_is_fitted(self)
        return unfold_rules(self.rule_base_, self.ranges_)

    def _initialize_layout(self, X: FloatArray, y: FloatArray, rng: np.random.Generator) -> initialization.Layout:
        if self.start == "subtractive":
            return initialization.build_subtractive_layout(X, y, self.radius, rng)
        counts, input_count = np.ravel(self.sets if self.sets is not None else []).tolist(), X.shape[1]
        if self.start == "k-means":
            default_count = min(max(len(y) // (5 * (input_count + 1)), 2), 8)
            return initialization.build_k_means_layout(X, y, counts[0] if counts else default_count, rng)
        if len(counts) > 1 and len(counts) != input_count:
            raise InputError(f"sets lists {len(counts)} numbers for {input_count} inputs. Give one, or one per input.")
        counts = np.broadcast_to(counts or 2, input_count).tolist()
        return initialization.build_grid_layout(X, counts, rng if self.start == "k-means-grid" else None)

    def _list_notes(self, row_count: int) -> tuple[str, ...]:
        coefficients = self.rule_base_.coefficients
        set_parameter_count = len(self.rule_base_.antecedents.centres) * (3 if self.membership == "bell" else 2)
        note = Message(
            "surrogates.overparameterized",
            row_count=row_count,
            coefficient_count=coefficients.size,
            rule_count=len(coefficients),
            set_parameter_count=set_parameter_count,
        )
        return (note,) if coefficients.size + set_parameter_count > row_count else ()

    def _check_parameters(self) -> None:
        require_choice("start", self.start, ("k-means", "subtractive", "grid", "k-means-grid"))
        require_choice("membership", self.membership, MEMBERSHIPS)
        require_choice("firing", self.firing, FIRINGS)
        if self.sets is not None:
            if self.start == "subtractive":
                raise InputError('start="subtractive" determines the number of sets. Omit sets, and give a radius.')
            is_grid = self.start.endswith("grid")
            for count in self.sets if is_grid and isinstance(self.sets, list | tuple) else [self.sets]:
                require_count("sets", count)
        require_count("max_epochs", self.max_epochs, minimum=0)
        require_count("patience", self.patience)
        require_number("radius", self.radius, minimum=0.01)
        require_number("ridge", self.ridge)
        require_number("checking_fraction", self.checking_fraction, below=1)

    def _dump_state(self) -> dict[str, Any]:
        """Sets and coefficients are on the scale that maps each range onto [-1, 1]."""
        sets = self.rule_base_.antecedents
        return {
            "membership": sets.membership,
            "firing": sets.firing,
            "input_of_set": sets.input_of_set.tolist(),
            "sets_of_rule": sets.sets_of_rule.tolist(),
            "initial_sets": {name: getattr(self.initial_antecedents_, name).tolist() for name in _SET_PARAMETERS},
            "trained_sets": {name: getattr(sets, name).tolist() for name in _SET_PARAMETERS},
            "coefficients": self.rule_base_.coefficients.tolist(),
            "notes": self.notes_,
        }

    def _restore_state(self, content: Mapping[str, Any]) -> None:
        require_choice("membership", content["membership"], MEMBERSHIPS)
        require_choice("firing", content["firing"], FIRINGS)
        inputs = np.array(content["input_of_set"]).astype(np.int64, casting="safe")
        rules = np.array(content["sets_of_rule"]).astype(np.int64, casting="safe")
        expected = np.arange(self.n_features_in_)
        is_sorted = inputs.ndim == 1 and np.isin(inputs, expected).all() and (np.diff(inputs) >= 0).all()
        if not is_sorted or rules.shape[1:] != expected.shape or rules.min() < 0 or (inputs[rules] != expected).any():
            raise ValueError("Each rule should have one set on each input.")
        parameters = _read_set_parameters(content["trained_sets"], len(inputs))
        sets = Antecedents(content["membership"], content["firing"], inputs, rules, **parameters)
        coefficients = read_array(content["coefficients"], (len(rules), len(expected) + 1), "coefficients")
        self.rule_base_, self.notes_ = RuleBase(sets, coefficients), tuple(map(str, content["notes"]))
        self.initial_antecedents_ = replace(sets, **_read_set_parameters(content["initial_sets"], len(inputs)))


def _read_set_parameters(entry: Mapping[str, Any], set_count: int) -> dict[str, Any]:
    parameters = {name: read_array(entry[name], (set_count,), name) for name in _SET_PARAMETERS}
    if parameters["widths"].min() <= 0 or parameters["slopes"].min() < 1:
        raise ValueError("A set's width should be above 0, and its slope at least 1.")
    return parameters
