"""The code that a compiled call runs, as opposed to the code that compiles it.

Guards, recipes and the Python tier use it, and a cached program names it. To import a module here
loads neither the recorder nor the library, and so a call that the disk cache serves does not.
"""
