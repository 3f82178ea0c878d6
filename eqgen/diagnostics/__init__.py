"""Checks of a dataset and of the equation fitted to it. None of them changes or removes a row."""
