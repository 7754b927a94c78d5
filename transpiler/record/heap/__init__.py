"""The heap: lists, dicts and objects that are run-time data, and so keep their identity.

Containers of one sort make a *pool*, which is a struct of arrays: each field is a few lists of the
program, and a container is the number of its row in them. Those lists are inputs, which an `Image`
loads from Python's objects on entry and writes back on exit.
"""
