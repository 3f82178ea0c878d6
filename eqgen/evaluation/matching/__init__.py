"""Matches an equation's inputs to a table's columns by symbol, and verifies their meanings and units."""
