"""The code that a compiled call runs, as opposed to the code that compiles it.

Guards, recipes and the Python tier use it, and a cached program names it. Nothing here may import
the recorder or the library, so that a call which the disk cache serves never loads them.
"""
