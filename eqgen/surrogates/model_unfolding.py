"""`unfold`: the equation of a fitted network, ANFIS or linear model, inside any scalers and logarithms."""

import math
import reprlib
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from eqgen.core.errors import InputError
from eqgen.expressions import Bound, Equation, Expr, NamedTerm, Number, Symbol, Variable, call
from eqgen.expressions.analysis.intervals import verify_output_range
from eqgen.expressions.ast.definitions import make_unique_name, select_required_terms
from eqgen.surrogates.anfis import ANFIS
from eqgen.surrogates.anfis.unfolding import unfold_rules
from eqgen.surrogates.custom import check_matrix, predict_rows
from eqgen.surrogates.network.estimator import TanhNetwork
from eqgen.surrogates.scaling import VariableRanges
from eqgen.surrogates.surrogate import Surrogate
from eqgen.surrogates.unfolding import rounding
from eqgen.surrogates.unfolding.layers import Layer, unfold_layers
from eqgen.surrogates.wrappers import UNSUPPORTED, UnwrappedModel, unwrap_model


def unfold(model: Any, X: Any = None, y: Any = None) -> Equation:
    """Return a fitted network, ANFIS or linear model as an equation in physical units.

    In its range of validity, the equation differs from `model` by at most 0.1% of the range of the target, or of its
    logarithm if that is what was fitted. eqgen's models store their variables and ranges. For scikit-learn's, and for
    a pipeline, `X` gives those of the inputs and `y` those of the target. Without `y`, the target is named y and has
    the range of the predictions.
    """
    if hasattr(model, "to_equation"):
        return model.to_equation()
    if not isinstance(model, BaseEstimator):
        raise InputError(f"`model` must be a fitted network, ANFIS or linear model, not {reprlib.repr(model)}.")
    check_is_fitted(model)
    if X is not None:
        check_matrix(X)
    if isinstance(model, Surrogate) and model.encoding_.indicators:
        raise InputError("`model` takes categories. Call unfold(model.estimator_, model.encode(X)).")
    ranges = getattr(model, "ranges_", None) if X is None else _read_ranges(model, X, y)
    if ranges is None:
        raise InputError(
            f"A {type(model).__name__} does not store its inputs' ranges. If it is a network or a linear model, "
            "call unfold(model, X) with its training X."
        )
    unwrapped = unwrap_model(model, len(ranges.inputs))
    log_ranges, log_terms = _take_logarithms(ranges, unwrapped)
    if isinstance(unwrapped.regressor, ANFIS):
        log_ranges = _match_rule_ranges(log_ranges, unwrapped)
    tolerance = rounding.compute_tolerance(log_ranges)
    inner = _apply_limits(_unfold_regressor(unwrapped, log_ranges), *unwrapped.limits, tolerance)
    expression = _build_signed_call("exp", unwrapped.target.signs[0], inner.expression)
    terms = tuple(select_required_terms((*log_terms, *inner.terms), expression))
    symbols = (Symbol(variable.name) for variable in ranges.inputs)
    validity = tuple(map(Bound, symbols, ranges.low.tolist(), ranges.high.tolist(), strict=True))
    equation = Equation(ranges.target, expression, ranges.inputs, terms, validity, training_set=ranges.training_set)

    if X is not None:  # With a link function or in a subclass, the weights alone do not determine the predictions.
        columns = {v.name: column for v, column in zip(ranges.inputs, np.asarray(X, float).T, strict=True)}
        results = (values[:, None] for values in (equation.evaluate(columns), predict_rows(model, X)))
        if not np.abs(np.subtract(*map(unwrapped.target.take_logarithms, results))).max() <= tolerance:
            name = type(unwrapped.regressor).__name__
            raise InputError(f"This {name} does more than apply its weights, so it cannot be unfolded.")
    return equation


def _read_ranges(model: Any, X: Any, y: Any) -> VariableRanges:
    if y is not None:
        return VariableRanges.from_data(X, y)
    ranges = VariableRanges.from_data(X, predict_rows(model, X))
    return replace(
        ranges,
        target=getattr(model, "ranges_", ranges).target,
        training_set=ranges.training_set and replace(ranges.training_set, measured=None),
    )


def _take_logarithms(ranges: VariableRanges, model: UnwrappedModel) -> tuple[VariableRanges, list[NamedTerm]]:
    """Return `ranges` after the logarithms of `model`, and the terms that define the inputs' logarithms."""
    used_names, inputs, terms = {v.name for v in (*ranges.inputs, ranges.target)}, list(ranges.inputs), []
    for index in np.flatnonzero(model.inputs.signs):
        logarithm = _build_signed_call("ln", model.inputs.signs[index], Symbol(inputs[index].name))
        inputs[index] = Variable(make_unique_name(f"ln_{inputs[index].name}", used_names))
        used_names.add(inputs[index].name)
        terms.append(NamedTerm(inputs[index], logarithm))
    low, high = model.inputs.take_logarithms(np.array([ranges.low, ranges.high]))
    target_ends = model.target.take_logarithms(np.array([[ranges.target_low], [ranges.target_high]])).ravel()
    if not np.isfinite([*low, *high, *target_ends]).all():
        raise InputError("`X` or `y` has a value without the logarithm that the model takes. Pass its training data.")
    target = Variable(ranges.target.name) if model.target.signs[0] else ranges.target
    return VariableRanges(tuple(inputs), target, low, high, float(target_ends[0]), float(target_ends[1])), terms


def _build_signed_call(function: str, sign: float, operand: Expr) -> Expr:
    """Return sign·function(sign·operand), or `operand` if `sign` is 0."""
    if sign < 0:
        return call("neg", call(function, call("neg", operand)))
    return call(function, operand) if sign else operand


def _match_rule_ranges(ranges: VariableRanges, model: UnwrappedModel) -> VariableRanges:
    """Return `ranges` with the target's range in training. An ANFIS's rules are scaled by its training ranges."""
    trained = model.regressor.ranges_
    low, high = model.inputs.scaling.unscale(np.array([trained.low, trained.high]))
    if (np.abs([ranges.low - low, ranges.high - high]) > 1e-9 * np.maximum(abs(low), abs(high))).any():
        raise InputError("`X` does not span the ranges that this ANFIS was fitted to. Pass its training X.")
    low, high = model.target.scaling.unscale(np.array([trained.target_low, trained.target_high])).tolist()
    return replace(ranges, target_low=low, target_high=high)


def _unfold_regressor(model: UnwrappedModel, ranges: VariableRanges) -> Equation:
    regressor, inputs, target = model.regressor, model.inputs, model.target
    if isinstance(regressor, ANFIS):
        return unfold_rules(regressor.rule_base_, ranges)
    if isinstance(regressor, TanhNetwork):
        inputs = inputs.append_scaling(regressor.input_scaling_)
        target = target.append_scaling(regressor.target_scaling_)
    layers = regressor.list_layers() if isinstance(regressor, TanhNetwork) else _extract_layers(regressor)
    return unfold_layers(layers, inputs.scaling, target.scaling, ranges)


def _apply_limits(equation: Equation, low: float, high: float, tolerance: float) -> Equation:
    """Clip the result to `low` and `high`, rounded within `tolerance`, unless it is proved to stay between them."""
    expression, decimals = equation.expression, math.ceil(-math.log10(tolerance or 1.0))
    if math.isfinite(low) and not verify_output_range(equation, low, math.inf):
        expression = call("max", expression, Number(round(low, decimals)))
    if math.isfinite(high) and not verify_output_range(equation, -math.inf, high):
        expression = call("min", expression, Number(round(high, decimals)))
    return replace(equation, expression=expression)


def _extract_layers(regressor: Any) -> list[Layer]:
    from sklearn.neural_network import MLPRegressor

    if isinstance(regressor, MLPRegressor):
        activation = "linear" if regressor.activation == "identity" else regressor.activation
        pairs = zip(regressor.coefs_, regressor.intercepts_, strict=True)
        layers = [Layer(np.column_stack([weights.T, biases]).astype(float), activation) for weights, biases in pairs]
    elif hasattr(regressor, "coef_") and hasattr(regressor, "intercept_"):
        slopes = np.atleast_2d(regressor.coef_).astype(float)
        layers = [Layer(np.column_stack([slopes, np.broadcast_to(regressor.intercept_, len(slopes))]), "linear")]
    else:
        raise InputError(f"A {type(regressor).__name__} {UNSUPPORTED}")
    if len(layers[-1].matrix) != 1:
        raise InputError(f"This model has {len(layers[-1].matrix)} outputs, and a formula has one. Fit one to each.")
    return [*layers[:-1], Layer(layers[-1].matrix, "linear")]
