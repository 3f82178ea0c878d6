"""The baseline surrogates whose held-out scores `fit` reports with the equation's."""

from sklearn.base import BaseEstimator

from eqgen.surrogates.definitions import Definition

BASELINE_NAMES = ("log-network", "log-anfis", "log-forest", "ensemble")


def default_surrogates(seed: int = 0) -> dict[str, BaseEstimator]:
    """Return unfitted estimators by bundled name. They model logarithms, and are regularised for unseen groups."""
    return {name: Definition.load(name).build_wrapped_estimator(seed) for name in BASELINE_NAMES}
