"""One module for each step of a project. Each has a `build_step(page)`."""
