"""Ports to other tools. A module's `variants(name)` lists ways to run a sample; the best counts."""
