"""One module a command: a config goes into `run_*`, and a result of numbers and message records comes out."""
