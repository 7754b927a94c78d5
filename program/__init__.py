"""The static program: types, values, ops, and what can be known about them."""
