"""Surrogate models as scikit-learn estimators, and their conversion to equations."""

from typing import Any

from eqgen.surrogates.anfis import ANFIS
from eqgen.surrogates.defaults import default_surrogates
from eqgen.surrogates.definitions import Definition, Variations
from eqgen.surrogates.ensemble import Ensemble, random_forest
from eqgen.surrogates.kinds import Kind
from eqgen.surrogates.log_transform import OnLogarithms
from eqgen.surrogates.model_unfolding import unfold
from eqgen.surrogates.neighbors import KernelNeighbors
from eqgen.surrogates.network.estimator import TanhNetwork
from eqgen.surrogates.trials import worked_example

__all__ = [
    "ANFIS",
    "Definition",
    "Ensemble",
    "Importance",
    "KernelNeighbors",
    "Kind",
    "OnLogarithms",
    "TanhNetwork",
    "Variations",
    "default_surrogates",
    "random_forest",
    "rank_inputs",
    "unfold",
    "worked_example",
]


def __getattr__(name: str) -> Any:
    """Re-export two public names from `inspection`, a higher layer, on first use."""
    if name in ("Importance", "rank_inputs"):
        from eqgen.inspection import importance

        return getattr(importance, name)
    raise AttributeError(f"module 'eqgen.surrogates' has no attribute {name!r}")
