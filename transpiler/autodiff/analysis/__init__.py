"""Analyses of the region to differentiate: when memory is written, and what is active."""
