"""Adapters for gplearn and PySR, which supply expressions in place of the native search: see docs/steering.md."""
