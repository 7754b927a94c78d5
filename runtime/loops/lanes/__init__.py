"""Outer-loop vectorisation: iterations of a scalar loop run side by side, each in its own lane.

`recurrences/lanes.py` drives it. `skew.py` finds out how far each lane must lag, `flatten.py` turns
the body into straight-line code, `steps.py` splits that into scalar and vector steps, and
`costs.py` estimates what those take. The result is in `lane_ir.py`.
"""
