"""From source to program: rewrite, record, differentiate, optimise."""
