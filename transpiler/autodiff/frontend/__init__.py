"""The part of differentiation that works with the recorder."""
