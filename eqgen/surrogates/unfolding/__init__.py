"""Converts fitted models to equations, with a proven bound on the rounding error."""
