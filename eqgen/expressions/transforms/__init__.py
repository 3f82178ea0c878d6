"""Rewrites of an equation that preserve the quantity it computes."""
