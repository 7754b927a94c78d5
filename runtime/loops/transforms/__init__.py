"""Loop transformations. `scheduler.py` applies them in order."""
