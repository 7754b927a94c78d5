"""The derivatives of library functions. They are written in NumPy, and recorded where needed."""
