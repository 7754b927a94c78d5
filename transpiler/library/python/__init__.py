"""Polyfills of the builtins and of the standard library."""
