"""Best-first symbolic regression with linearized scoring of mutations: see docs/search.md."""
