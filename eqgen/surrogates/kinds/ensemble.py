"""The Gaussian process and tree ensemble."""

from eqgen.surrogates.ensemble import Ensemble
from eqgen.surrogates.kinds import Kind

KIND = Kind(Ensemble)
