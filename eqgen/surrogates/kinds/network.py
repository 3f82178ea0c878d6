"""The feed-forward network."""

from eqgen.surrogates.kinds import Kind
from eqgen.surrogates.network.estimator import TanhNetwork

KIND = Kind(TanhNetwork, has_formula=True)
