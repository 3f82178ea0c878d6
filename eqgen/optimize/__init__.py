"""Nonlinear least squares on the constants of an expression: bytecode, numba kernels, standard errors and rounding."""
