"""Keeps what has been compiled for other processes, and for other closures of the same code.

What is kept refers to objects of the user's program: code, classes, globals. Each is stored as a
*path* to it, with the *facts* that a recording may have taken from its identity. Loading follows
the paths, compares the facts, and puts today's objects in their places. Guards do the rest.

    names       the objects of libraries, which are stored by name
    snapshot    the facts
    paths       the paths
    later       parts that are loaded when they are first needed
    reading     bytes to a value
    writing     a value to bytes
    store       the versions under one key, in memory and on disk
"""
