"""`f.explain`: optimisation remarks for each line, and the reasons for recording again."""
