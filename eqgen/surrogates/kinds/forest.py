"""The random forest."""

from eqgen.surrogates.ensemble import random_forest
from eqgen.surrogates.kinds import Kind

KIND = Kind(random_forest, needs_scaling=True)
