"""Calibrates a stack of 16-bit CCD frames into float32, masks saturated and dead pixels with NaN,
sigma-clips cosmic rays along the stack and lists the bright peaks of the combined image."""

import numpy as np


def calibrate(raw, dark, flat, saturation=65000):
    frames = raw.astype(np.float32)
    frames -= dark
    with np.errstate(divide="ignore", invalid="ignore"):
        frames /= flat / np.median(flat)
    frames[(raw >= saturation) | ~np.isfinite(frames)] = np.nan
    frames[:, flat < 0.2] = 0.0
    frames -= np.nanmedian(frames, axis=(1, 2), keepdims=True)
    return frames


def run(raw, dark, flat, kappa=3.0, floor=150.0, max_passes=5, detect=400.0):
    frames = calibrate(raw, dark, flat)
    for _ in range(max_passes):
        centre = np.nanmean(frames, axis=0)
        spread = np.nanstd(frames, axis=0)
        outlier = frames - centre > np.maximum(kappa * spread, floor)
        if not outlier.any():
            break
        frames[outlier] = np.nan

    used = np.sum(~np.isnan(frames), axis=0).astype(np.uint8)
    image = np.nansum(frames, axis=0) / np.maximum(used, 1)

    padded = np.pad(image, 1, mode="constant", constant_values=-np.inf)
    around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).max(axis=(-2, -1))
    peaks = np.argwhere((image == around) & (image > detect))
    return image, used, peaks, image[tuple(peaks.T)]


def inputs(size):
    count, n, stars = {"small": (16, 32, 4), "full": (16, 480, 150)}[size]
    rng = np.random.default_rng(18)
    axis = np.arange(n)
    sky = np.full((n, n), 800.0)
    for y, x, flux in zip(
        rng.integers(3, n - 3, stars),
        rng.integers(3, n - 3, stars),
        rng.uniform(1500, 20000, stars),
    ):
        sky += flux * np.outer(np.exp(-((axis - y) ** 2) / 3), np.exp(-((axis - x) ** 2) / 3))
    flat = rng.normal(1, 0.03, (n, n)).astype(np.float32)
    flat[rng.random((n, n)) < 0.002] = 0
    dark = rng.normal(300, 8, (n, n)).astype(np.float32)
    raw = sky * flat + dark + rng.normal(0, 15, (count, n, n))
    hits = rng.random(raw.shape) < 0.003
    raw[hits] += rng.uniform(3000, 80000, hits.sum())
    return np.clip(raw, 0, 65535).astype(np.uint16), dark, flat
