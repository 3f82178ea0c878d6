"""The Gaussian process with group effects."""

from eqgen.surrogates.gaussian_process import GaussianProcess
from eqgen.surrogates.kinds import Kind

KIND = Kind(GaussianProcess)
