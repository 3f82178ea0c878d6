"""Checks the types of the public functions' arguments. A parameter's name means the same in every function."""

import reprlib
from collections.abc import Callable, Iterable
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from typing import Any

from eqgen.core.errors import InputError

type _Rule = tuple[Callable[[Any], bool], str]


def _require(accepted_type: Any, description: str, attribute: str = "") -> _Rule:
    """Accept `accepted_type`, or an object with `attribute`, whose class is in a higher layer or another library."""
    return lambda value: isinstance(value, accepted_type) or hasattr(value, attribute), description


_RULES_BY_NAMES: dict[tuple[str, ...], _Rule] = {
    ("table", "read_table.source"): _require(
        str | PathLike, "a DataFrame, a path or a result of read_table", "columns"
    ),
    ("reference.name",): _require(str | PathLike, "a name or a path"),
    ("annotated.equation", "homogeneity.equation"): _require((), "an Equation, as from Equation.parse", "variables"),
    ("target", "group"): _require(str, "a column's name"),
    ("weights",): _require(str, "a column's name (an array goes in `sample_weight` of train or an estimator)"),
    ("where", "solve", "method", "bias", "scheduler"): _require(str, "text"),
    ("by", "define", "flag", "pi_groups", "repeating", "vary"): _require(Iterable, "text or a list of texts"),
    ("compare",): _require(Iterable | PathLike, "a formula, a name or a file, or a list of them"),
    ("aisi", "descriptions", "latex", "nominal_ratio", "ranges", "scatter", "units", "values"): _require(
        (), "a dict", "items"
    ),
    ("n_jobs", "seed"): _require(Integral, "a whole number"),
    ("level", "effort"): _require(Real, "a number"),
    ("high_is_unsafe", "keep_far", "similar"): _require(Integral, "True or False", "dtype"),
    ("progress",): (callable, "a function"),
    ("cancellation",): _require((), "a CancellationToken", "is_cancelled"),
}
_RULES = {name: rule for names, rule in _RULES_BY_NAMES.items() for name in names}


def check_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function`, raising an InputError that names the parameter for an argument of the wrong type."""
    positional_names = function.__code__.co_varnames[: function.__code__.co_argcount]

    @wraps(function)
    def call_function(*args: Any, **kwargs: Any) -> Any:
        for name, value in [*zip(positional_names, args, strict=False), *kwargs.items()]:
            rule = _RULES.get(f"{function.__name__}.{name}") or _RULES.get(name)
            if rule and value is not None and not rule[0](value):
                raise InputError(f"`{name}` must be {rule[1]}, not {type(value).__name__} {reprlib.repr(value)}.")
        return function(*args, **kwargs)

    return call_function
