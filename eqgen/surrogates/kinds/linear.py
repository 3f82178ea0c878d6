"""Ordinary least squares."""

from sklearn.linear_model import LinearRegression

from eqgen.surrogates.kinds import Kind

KIND = Kind(lambda random_state: LinearRegression(), needs_scaling=True, has_formula=True)
