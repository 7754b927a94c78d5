"""Code generation for the CPU: it prints a loop program as C."""
