"""Calls into `scipy.ndimage`."""

from scipy import ndimage

from numpy_calls import lines

SMOOTH = lines("""
ndimage.gaussian_filter(m, 2.0)
ndimage.gaussian_filter(v, 1.0, mode='constant')
""")
