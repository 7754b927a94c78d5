"""Transforms that shorten or hide the waits between the iterations of a scalar loop."""
