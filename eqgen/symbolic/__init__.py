"""Symbolic regression. Start at `pipeline.find_equations`."""
