"""One module a command, which formats its result for the console and for notebooks, and saves its files."""
