"""Mutations of a canonical term: their operators, their enumeration, and their first-order scores."""
