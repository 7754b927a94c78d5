"""The side of the heap that runs in every call: Python's objects become columns, and back.

The recorder's pools, layouts and forms (`record/heap/`) derive from the schemas and codecs here.
"""
