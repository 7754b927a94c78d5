"""From program to results: the reference executor and the native back ends."""
