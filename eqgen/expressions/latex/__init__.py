"""Equations as LaTeX: the printer and line breaking."""
