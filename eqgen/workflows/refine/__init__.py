"""The `refine` command: ranks small changes to a given equation. Start at `run.py`."""
