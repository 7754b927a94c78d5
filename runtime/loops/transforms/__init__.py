"""Loop transformations. `schedule.py` applies them in order."""
