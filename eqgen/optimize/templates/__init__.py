"""Fits the named constants of a template: a formula whose structure the user wrote."""
