"""Obtains expressions from gplearn or PySR, by running it or from a model that the user has fitted."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.backends.gplearn_backend import extract_gplearn_expressions, run_gplearn
from eqgen.symbolic.backends.job import BackendJob, ModelExpressions
from eqgen.symbolic.backends.pysr_backend import extract_pysr_expressions, run_pysr
from eqgen.symbolic.canonical.fitting import fit_constants
from eqgen.symbolic.canonical.size import compute_size
from eqgen.symbolic.canonical.terms import Term
from eqgen.symbolic.search.archive import compute_pareto_front

_BACKENDS = {"gplearn": run_gplearn, "pysr": run_pysr}


def run_backend(
    engine: str,
    problem: LeastSquaresProblem,
    max_size: int,
    timeout: float | None,
    effort: float,
    seed: int,
    options: Mapping[str, Any],
) -> list[Term]:
    """Return the Pareto front of a constant and the expressions of `engine`, refitted but neither rounded nor verified.

    Without `timeout` (seconds), `effort` scales a fixed, reproducible amount of work. `options` go to the regressor.
    """
    job, fits = BackendJob(problem, max_size, timeout, effort, seed, options), []
    with np.errstate(all="ignore"):
        for term in dict.fromkeys([Term(job.scale), *_BACKENDS[engine](job)]):
            raise_if_cancelled()
            if compute_size(term) <= max_size and (fit := fit_constants(term, problem, max_steps=30)):
                fits.append(fit)
    return compute_pareto_front((compute_size(fit.expression), fit.loss, fit.expression) for fit in fits)


def extract_expressions(model: Any, X: Any, inputs: FloatArray) -> ModelExpressions:
    """Return the expressions of a fitted `model`, which takes `X`. `inputs` is `X` with shape (input, row)."""
    if hasattr(model, "_program") and not hasattr(model, "classes_"):  # Duck typing avoids importing either library.
        return extract_gplearn_expressions(model, inputs)
    if hasattr(getattr(model, "equations_", None), "columns"):
        return extract_pysr_expressions(model, X, inputs)
    raise InputError(
        "import_model takes a fitted gplearn SymbolicRegressor, or a fitted PySRRegressor with one target. "
        f"This {type(model).__name__} is neither, or has not been fitted."
    )
