"""Calls into `scipy.signal`."""

import numpy as np
from scipy import signal

from numpy_calls import lines

SOS = signal.butter(5, 0.3, output="sos")
LONG = np.sin(np.arange(450.0) ** 2)
WAVE = LONG[:60]


def wave(values):
    """A signal of 60 samples that depends on the values."""
    return WAVE + np.resize(values, 60)


def sections(values):
    return SOS + np.outer(values[:3], [1, 1, 1, 0, 1, 1]) / 50


SMOOTH = lines("""
signal.fftconvolve(long, v)
signal.fftconvolve(two, m, 'valid')
signal.fftconvolve(m, v[None, :4], 'same', axes=1)
signal.fftconvolve(LONG * x, LONG[:300] + s, 'same')
signal.fftconvolve(wide[:, :2].repeat(9, 1), wide.repeat(2, 0) * 1j)
signal.oaconvolve(v, long, 'same')
signal.convolve(v, long, 'same')
signal.convolve(t, stacked[:2], method='direct')
signal.convolve(LONG * x, LONG + s)
signal.correlate(long, v[:4] + 1j * w[:4], 'same')
signal.correlate(two, m, 'valid')
signal.convolve2d(m, four, 'same', 'symm')
signal.convolve2d(m, two, fillvalue=s)
signal.correlate2d(m, four, 'same', 'wrap')
signal.correlate2d(two, m, 'valid')
signal.lfilter([1.0, -s], [1.5, -x, x * x], long)
signal.lfilter(v, 2.0, m, axis=0)
signal.lfilter(v[:3], [1], long, zi=w[:2])
signal.lfilter(v[:4], [1, x], t, 1, stacked[:2])
signal.lfilter([1], np.r_[1, np.zeros(18), x], wave(v))
signal.lfilter([x], [1, -0.5j * x], long)
signal.lfilter_zi(v[:3], [2, x])
signal.sosfilt(sections(v), long)
signal.sosfilt(SOS, m, 0, np.stack([f[:2]] * 3))
signal.sosfilt(np.tile(sections(v), (3, 1)), long)
signal.sosfilt_zi(sections(v))
signal.filtfilt(v[:3], [1, x], long)
signal.filtfilt(*signal.butter(k, 0.2), wide, axis=0, padtype='even')
signal.sosfiltfilt(SOS, wave(v))
signal.sosfiltfilt(sections(v), m, padtype='constant', padlen=k)
signal.get_window('hann', len(v)) * v
signal.windows.tukey(7, 0.3, sym=False) * v
""")
VALUES = lines("""
signal.fftconvolve(wild, v)
signal.fftconvolve(counts, v.astype('f'))
signal.convolve(wild, v[:3])
signal.convolve(counts, i)
signal.convolve2d(holed, two)
signal.lfilter(v, [1, x], wild)
signal.lfilter(v.astype('f'), np.float32([2, 1]), long.astype('f'))
signal.lfilter(v, w, long, zi=long)
signal.sosfilt(m, v)
signal.filtfilt(v, w, long)
signal.filtfilt(*signal.butter(4, [x / 10, x / 5], 'band'), LONG)
signal.get_window(('kaiser', x), 8)
signal.get_window('unknown', 8)
""")
