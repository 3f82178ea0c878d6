"""The surrogate of a fit that is swept beside its equation."""

from dataclasses import replace

import numpy as np

from eqgen.core.errors import InputError
from eqgen.data import Dataset
from eqgen.expressions import Equation
from eqgen.inspection.sweep import Sweep, SweepConfig, compute_sweep
from eqgen.inspection.sweep_model import SweepModel
from eqgen.surrogates.definitions import SurrogateLike
from eqgen.surrogates.surrogate import fit_model
from eqgen.symbolic.augmentation import MAX_FITTED_ROWS
from eqgen.symbolic.steering.search_config import SearchConfig

REPORT_SWEEP = SweepConfig(keep_far=True, similar=None, narrows_spans=True)


def get_study_surrogate(config: SearchConfig, name: str) -> SurrogateLike:
    """Return the unfitted model for `name`, a key of `FitResult.surrogates`."""
    return config.teacher if name == "teacher" else name


def fit_sweep_surrogate(dataset: Dataset, config: SearchConfig, name: str = "ensemble") -> SweepModel:
    """Train the surrogate `name` as a model of the source columns."""
    seed = config.settings.seed
    training = dataset.subsample_rows(MAX_FITTED_ROWS, np.random.default_rng(seed))
    return SweepModel.from_predictor(
        fit_model(get_study_surrogate(config, name), training, seed).predict_columns, dataset
    )


def sweep_surrogate(dataset: Dataset, config: SearchConfig, name: str, equation: Equation) -> Sweep | None:
    """Sweep the surrogate `name` within the range of `equation`, one input at a time. Return None if none can vary."""
    dataset = dataset.subsample_rows(MAX_FITTED_ROWS, np.random.default_rng(config.settings.seed))
    model = fit_sweep_surrogate(dataset, config, name).with_bounds_of(equation)
    try:
        return replace(compute_sweep(model, dataset, REPORT_SWEEP), name=name)
    except InputError:
        return None
