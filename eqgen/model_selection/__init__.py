"""Folds and splits that keep groups and duplicates together, and the metrics that score predictions."""

from eqgen.model_selection.groups import label_independent_groups as label_independent_groups
from eqgen.model_selection.metrics import Band as Band
from eqgen.model_selection.metrics import RatioSummary as RatioSummary
from eqgen.model_selection.metrics import Scores as Scores
from eqgen.model_selection.metrics import compute_scores as compute_scores
from eqgen.model_selection.metrics import find_worst_band as find_worst_band
from eqgen.model_selection.metrics import has_constant_sign as has_constant_sign
from eqgen.model_selection.splits import Fold as Fold
from eqgen.model_selection.splits import Split as Split
from eqgen.model_selection.splits import SplitPlan as SplitPlan
from eqgen.model_selection.splits import build_group_folds as build_group_folds
from eqgen.model_selection.statistics import compute_t_critical_value as compute_t_critical_value
