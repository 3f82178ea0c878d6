"""Kernel-weighted nearest neighbours."""

from eqgen.surrogates.kinds import Kind
from eqgen.surrogates.neighbors import KernelNeighbors

KIND = Kind(KernelNeighbors)
