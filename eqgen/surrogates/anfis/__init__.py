"""Adaptive neuro-fuzzy inference systems."""

from eqgen.surrogates.anfis.estimator import ANFIS as ANFIS
from eqgen.surrogates.anfis.estimator import FewTestsWarning as FewTestsWarning
