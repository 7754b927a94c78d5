"""Runs a function in two tiers: compiled programs, and Python for what they leave to it."""
