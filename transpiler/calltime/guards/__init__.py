"""Guards as data: where a value comes from, and what must hold of it for a program to apply."""
