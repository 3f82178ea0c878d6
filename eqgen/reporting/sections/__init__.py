"""Sections that present results, shared by the console, HTML and LaTeX renderers."""
