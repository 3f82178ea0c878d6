"""Turns a table of engineering tests into a design equation."""

from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eqgen import surrogates as surrogates
    from eqgen.api.calibrate import calibrate as calibrate
    from eqgen.api.check import check as check
    from eqgen.api.describe import describe as describe
    from eqgen.api.distill import distill as distill
    from eqgen.api.explain import explain as explain
    from eqgen.api.fit import fit as fit
    from eqgen.api.predict import predict as predict
    from eqgen.api.refine import refine as refine
    from eqgen.api.sweep import sweep as sweep
    from eqgen.api.train import train as train
    from eqgen.api.trends import trends as trends
    from eqgen.core.cancellation import CancellationToken as CancellationToken
    from eqgen.core.cancellation import CancelledError as CancelledError
    from eqgen.core.errors import InputError as InputError
    from eqgen.core.errors import RangeWarning as RangeWarning
    from eqgen.core.messages import Message as Message
    from eqgen.core.progress import ProgressEvent as ProgressEvent
    from eqgen.data import read_table as read_table
    from eqgen.evaluation.references import reference as reference
    from eqgen.evaluation.references import references as references
    from eqgen.export import annotated as annotated
    from eqgen.export import export_equation as export_equation
    from eqgen.expressions import Equation as Equation
    from eqgen.expressions import Variable as Variable
    from eqgen.expressions.analysis.dimensions import homogeneity as homogeneity
    from eqgen.model_selection import SplitPlan as SplitPlan
    from eqgen.parallel.dask_backend import cluster as cluster
    from eqgen.symbolic.model_import import import_model as import_model
    from eqgen.symbolic.regressor import EquationRegressor as EquationRegressor
    from eqgen.symbolic.settings import Steering as Steering

# Imported on first use: scikit-learn, numba and pandas take seconds that `eqgen --help` cannot spare.
_MODULES = {
    "CancellationToken": "core.cancellation",
    "CancelledError": "core.cancellation",
    "Equation": "expressions",
    "EquationRegressor": "symbolic.regressor",
    "InputError": "core.errors",
    "Message": "core.messages",
    "ProgressEvent": "core.progress",
    "RangeWarning": "core.errors",
    "SplitPlan": "model_selection",
    "Steering": "symbolic.settings",
    "Variable": "expressions",
    "annotated": "export",
    "calibrate": "api.calibrate",
    "check": "api.check",
    "cluster": "parallel.dask_backend",
    "describe": "api.describe",
    "distill": "api.distill",
    "explain": "api.explain",
    "export_equation": "export",
    "fit": "api.fit",
    "homogeneity": "expressions.analysis.dimensions",
    "import_model": "symbolic.model_import",
    "predict": "api.predict",
    "read_table": "data",
    "reference": "evaluation.references",
    "references": "evaluation.references",
    "refine": "api.refine",
    "sweep": "api.sweep",
    "train": "api.train",
    "trends": "api.trends",
}
__all__ = sorted([*_MODULES, "surrogates"])


def __getattr__(name: str) -> Any:
    if name == "surrogates":
        return import_module("eqgen.surrogates")
    if name in _MODULES:
        value = getattr(import_module(f"eqgen.{_MODULES[name]}"), name)
        if isinstance(value, FunctionType):
            value = import_module("eqgen.core.arguments").check_arguments(value)
            value.__module__ = __name__  # So that pickle finds this wrapper.
        return globals().setdefault(name, value)
    raise AttributeError(f"module 'eqgen' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
