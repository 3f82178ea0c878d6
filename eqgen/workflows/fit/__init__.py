"""The workflow of `eqgen fit`. Start at `run_fit` in run.py."""
