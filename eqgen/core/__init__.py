"""Errors, message records, progress events, cancellation, config validation and array types."""
