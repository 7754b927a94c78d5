"""The intermediate representation: structured SSA with explicit memory, and its analyses."""
