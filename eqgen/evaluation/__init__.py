"""Evaluates existing equations on a table: reference equations, column matching, comparison and prediction."""
