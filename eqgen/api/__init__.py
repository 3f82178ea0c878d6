"""The Python interface: one module a command. Each builds a config, runs the workflow and returns a public result."""
