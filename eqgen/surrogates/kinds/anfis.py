"""The neuro-fuzzy system."""

from eqgen.surrogates.anfis import ANFIS
from eqgen.surrogates.kinds import Kind

KIND = Kind(ANFIS, has_formula=True)
