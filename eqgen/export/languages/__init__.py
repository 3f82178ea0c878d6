"""One module for each export language. `find_format` discovers its `FORMAT` under the name of the module."""
