"""Reverse mode: a forward sweep that fills a tape, then a reverse sweep that sums cotangents."""
