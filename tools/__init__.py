"""What the commands do. Only `cli.py` imports this package."""
