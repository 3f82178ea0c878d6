"""Small changes to a given equation, in its own notation. Start at `changes.py`."""
