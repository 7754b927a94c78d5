"""Noise removal by short-time Fourier transforms."""

import numpy as np

from case import case


def spectral_gate_inputs():
    rng = np.random.default_rng(3)
    return (np.sin(0.4 * np.arange(90)) + rng.normal(0, 0.3, 90),)


@case(spectral_gate_inputs, exact=False)
def spectral_gate(signal, frame=16, quantile=0.4):
    hop, window = frame // 2, np.hanning(frame)
    padded = np.pad(signal, (frame, frame + -len(signal) % hop), mode="reflect")
    starts = range(0, len(padded) - frame + 1, hop)
    spectra = np.array([np.fft.rfft(window * padded[s : s + frame]) for s in starts])
    magnitude, phase = np.abs(spectra), np.angle(spectra)
    floor = np.quantile(magnitude, quantile, axis=0)
    cleaned = np.clip(magnitude - floor, 0.05 * magnitude, None) * np.exp(1j * phase)
    out, weight = np.zeros_like(padded), np.zeros_like(padded)
    for start, spectrum in zip(starts, cleaned):
        out[start : start + frame] += np.fft.irfft(spectrum).real * window
        weight[start : start + frame] += window**2
    np.divide(out, weight, out=out, where=weight > 1e-8)
    return out[frame : frame + len(signal)], 10 * np.log10(np.var(signal) / np.var(out))
