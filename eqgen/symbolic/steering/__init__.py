"""Turns the user's forms and constraints into a specification for the search, and verifies them on its results."""
