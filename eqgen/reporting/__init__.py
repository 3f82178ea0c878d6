"""Presents results: message templates, report sections, figures, and the HTML, LaTeX and console renderers."""
