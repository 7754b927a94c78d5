"""Rewrites that a region undergoes before either mode differentiates it."""
