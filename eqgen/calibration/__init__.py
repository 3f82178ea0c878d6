"""Partial and resistance factors from tests: EN 1990 Annex D, AISI S100 and a target reliability index."""
