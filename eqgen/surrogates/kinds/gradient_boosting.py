"""scikit-learn's gradient-boosted trees."""

from eqgen.surrogates.ensemble import build_gradient_boosting
from eqgen.surrogates.kinds import Kind

KIND = Kind(build_gradient_boosting, needs_scaling=True)
