"""Renders the blocks of `reporting.document` as HTML, LaTeX or console text."""
