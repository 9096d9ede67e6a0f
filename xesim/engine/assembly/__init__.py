"""Turns a Program into steps: `expand`, then `flatten`, `allocate` and `encode`, joined by `assemble`."""
