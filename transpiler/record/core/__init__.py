"""The state of one recording, and the transactions on it. It knows no kind of Python value."""
