"""Seven workloads rewritten for Numba as explicit, fused loops with no temporaries."""

import math
from functools import partial

import numpy as np
from numba import get_num_threads, prange

from workloads.cloud_microphysics import AIR
from workloads.pic_plasma import solve_field
from workloads.redblack_sor import harmonic
from . import drivers
from .numba_options import by_thread_count, serial, threaded


@threaded
def propagate(fields, c2, damp, wavelet, src, rec, traces, inverse_h2):
    nz, nx = c2.shape
    for step in range(len(wavelet)):
        p, out = fields[step % 2], fields[1 - step % 2]  # `out` holds the step before, undamped
        for i in prange(2, nz - 2):
            far_up, up, row, down, far_down = p[i - 2], p[i - 1], p[i], p[i + 1], p[i + 2]
            new, c, d = out[i], c2[i], damp[i]
            for k in range(nx - 4):
                j = k + 2
                near = up[j] + down[j] + row[k + 1] + row[k + 3]
                far = far_up[j] + far_down[j] + row[k] + row[k + 4]
                lap = (-5.0 * row[j] + 4.0 / 3.0 * near - 1.0 / 12.0 * far) * inverse_h2
                new[j] = (2.0 * row[j] - d[j] * new[j] + c[j] * lap) * d[j]
        for k in range(len(src)):
            z, x = src[k, 0], src[k, 1]
            out[z, x] += c2[z, x] * wavelet[step] * damp[z, x]
        for k in range(len(rec)):
            traces[step, k] = out[rec[k, 0], rec[k, 1]]


@serial
def march(value, frontier, scratch, s, payoff, diffusion, rates, dt, strike):
    gain, x = scratch[0], scratch[1]
    for n in range(len(rates) - 1, -1, -1):
        r, theta = rates[n], 1.0 if n >= len(rates) - 2 else 0.5
        g, y = 0.0, strike
        for i in range(1, len(s) - 1):
            a, c = dt * (diffusion[i] - 0.5 * r * i), dt * (diffusion[i] + 0.5 * r * i)
            b = -dt * (2 * diffusion[i] + r)
            rhs = value[i] + (1 - theta) * (a * value[i - 1] + b * value[i] + c * value[i + 1])
            inverse = 1 / (1 - theta * b - theta * a * g)
            gain[i] = g = theta * c * inverse
            x[i] = y = (rhs + theta * a * y) * inverse
        y = edge = 0.0
        for i in range(len(s) - 2, 0, -1):
            value[i] = y = x[i] + gain[i] * y
            if payoff[i] > 0 and y < payoff[i]:
                value[i], edge = payoff[i], max(edge, s[i])
        frontier[n] = edge


@serial
def spline(position):
    """The nearest cell, and the weights of it and its neighbours, for a position in cells."""
    centre = np.rint(position)
    d = position - centre
    return np.uint32(centre), 0.5 * (0.5 - d) ** 2, 0.75 - d * d, 0.5 * (0.5 + d) ** 2


@threaded
def push_and_deposit(x, v, field, counts, dx, dt, length):
    """`field` and each thread's row of `counts` start one cell early, so no index wraps."""
    for part in prange(len(counts)):
        low, high = part * len(x) // len(counts), (part + 1) * len(x) // len(counts)
        xs, vs, mine = x[low:high], v[low:high], counts[part]
        for p in range(len(xs)):
            k, left, middle, right = spline(xs[p] / dx)
            vs[p] -= dt * (field[k] * left + field[k + 1] * middle + field[k + 2] * right)
            moved = xs[p] + dt * vs[p]
            moved += length if moved < 0 else 0.0
            xs[p] = moved - length if moved >= length else moved
        for p in range(len(xs)):
            k, left, middle, right = spline(xs[p] / dx)
            mine[k] += left
            mine[k + 1] += middle
            mine[k + 2] += right


def pic_plasma(x, v, cells, steps, length=4 * np.pi, dt=0.1):
    dx, energy, cell_of = length / cells, np.empty(steps), np.arange(-1, cells + 2) % cells

    def advance(field, dt):
        counts = np.zeros((get_num_threads(), cells + 16))  # padded apart by a cache line
        push_and_deposit(x, v, field[cell_of], counts, dx, dt, length)
        return 1 - cells / x.size * np.bincount(cell_of, counts.sum(0)[: cells + 3])

    rho = advance(np.zeros(cells), 0.0)
    for n in range(steps):
        field = solve_field(rho, dx)
        energy[n] = 0.5 * dx * np.dot(field, field)
        rho = advance(field, dt)
    return energy, field


@threaded
def warp(x, joined, starts, gamma, band, distances):
    for s in prange(len(distances)):
        y = joined[starts[s] : starts[s + 1]]
        n, m = len(x), len(y)
        width = max(band, abs(n - m))
        above, row = np.full(m + 1, np.inf), np.full(m + 1, np.inf)
        above[0] = 0.0
        for i in range(1, n + 1):
            first = max(1, i - width)
            row[first - 1] = np.inf
            for j in range(first, min(m, i + width) + 1):
                cost = 0.0
                for k in range(x.shape[1]):
                    cost += (x[i - 1, k] - y[j - 1, k]) ** 2
                a, b = min(above[j], above[j - 1]), max(above[j], above[j - 1])
                low, c = min(a, row[j - 1]), max(a, row[j - 1])
                total = 1.0 + math.exp((low - b) / gamma) + math.exp((low - c) / gamma)
                row[j] = cost + low - gamma * math.log(total)
            above, row = row, above
        distances[s] = above[m] / m


def soft_dtw(template, series, weights, gamma, band):
    distances, starts = np.empty(len(series)), np.cumsum([0, *map(len, series)])
    warp(template, np.concatenate(series), starts, gamma, band, distances)
    return distances, np.average(distances, weights=weights)


@serial
def react_row(i, old, new, feed, du, dv, kill, dt):
    u_up, u, u_down, u_new = old[0, i], old[0, i + 1], old[0, i + 2], new[0, i + 1]
    v_up, v, v_down, v_new = old[1, i], old[1, i + 1], old[1, i + 2], new[1, i + 1]
    f, m = feed[i], feed.shape[1]
    for j in range(m):
        a, b = u[j + 1], v[j + 1]
        lap_u = u_up[j + 1] + u_down[j + 1] + u[j] + u[j + 2] - 4.0 * a
        lap_v = v_up[j + 1] + v_down[j + 1] + v[j] + v[j + 2] - 4.0 * b
        u_new[j + 1] = a + dt * (du * lap_u - a * b * b + f[j] * (1 - a))
        b += dt * (dv * lap_v + a * b * b - (f[j] + kill) * b)
        v_new[j + 1] = min(max(b, 0.0), 1.0)
    u_new[0], u_new[m + 1], v_new[0], v_new[m + 1] = u_new[m], u_new[1], v_new[m], v_new[1]


@threaded
def react(old, new, feed, du, dv, kill, dt):
    """One step from `old` into `new`: u and v, each with a periodic border."""
    n, m = feed.shape
    for i in prange(n):
        react_row(np.int64(i), old, new, feed, du, dv, kill, dt)
    for k in range(2):
        for j in range(m + 2):
            new[k, 0, j], new[k, n + 1, j] = new[k, n, j], new[k, 1, j]


def gray_scott(u, v, feed, cfg):
    old = np.stack([np.pad(u, 1, mode="wrap"), np.pad(v, 1, mode="wrap")])
    new, history = np.empty_like(old), []
    for step in range(cfg.steps):
        react(old, new, feed, cfg.du, cfg.dv, cfg.kill, cfg.dt)
        old, new = new, old
        if step % cfg.log_every == 0:
            history.append(old[:, 1:-1, 1:-1].mean(axis=(1, 2)))
    u[:], v[:] = old[:, 1:-1, 1:-1]
    return u, v, np.array(history)


@serial
def relax(head, weights, rate, tol, changes):
    n, m = rate.shape
    for sweep in range(len(changes)):
        change = 0.0
        for colour in range(2):
            for i in range(n):
                up, row, down, w = head[i], head[i + 1], head[i + 2], weights[i]
                odd = (i + colour) & 1
                for k in range((m - odd + 1) // 2):
                    j = 2 * k + odd
                    target = w[j, 0] * up[j + 1] + w[j, 1] * down[j + 1] + w[j, 4]
                    target += w[j, 2] * row[j] + w[j, 3] * row[j + 2]
                    step = rate[i, j] * (target - row[j + 1])
                    row[j + 1] += step
                    change = max(change, abs(step))
        for j in range(m + 2):
            change = max(change, abs(head[1, j] - head[0, j]), abs(head[n, j] - head[n + 1, j]))
            head[0, j], head[n + 1, j] = head[1, j], head[n, j]
        changes[sweep] = change
        if change <= tol:
            return sweep + 1
    return len(changes)


def redblack_sor(head, conductivity, recharge, fixed, omega, tol, max_iter=5000):
    k = conductivity
    sides = [
        harmonic(k[1:-1, 1:-1], s) for s in (k[:-2, 1:-1], k[2:, 1:-1], k[1:-1, :-2], k[1:-1, 2:])
    ]
    weights = np.stack([*sides, recharge[1:-1, 1:-1]], axis=-1) / sum(sides)[..., None]
    changes = np.empty(max_iter)
    sweeps = relax(head, weights, omega * ~fixed[1:-1, 1:-1], tol, changes)
    return head, sweeps, changes[:sweeps]


@threaded
def rain_out(temp, vapour, cloud, rain, pressure, rates, steps, dt, cooling, surface):
    """Columns are independent, so each runs all its steps while it is in cache."""
    heating = AIR.latent / AIR.cp
    k_accrete, k_auto, k_dry, k_fall = rates
    for column in prange(len(temp)):
        ts, qs, cs, rs = temp[column], vapour[column], cloud[column], rain[column]
        for _ in range(steps):
            from_above = 0.0
            for z in range(len(ts) - 1, -1, -1):
                t, q, c, r = ts[z] - cooling * dt, qs[z], cs[z], rs[z]
                celsius = t - AIR.freezing
                a, b = (17.62, 243.12) if celsius >= 0 else (22.46, 272.62)
                e = 611.2 * math.exp(a * celsius / (b + celsius))
                full = 0.622 * e / (pressure[z] - 0.378 * e)
                slope = AIR.latent * full / (AIR.r_vapour * t * t)
                condensed = max((q - full) / (1 + heating * slope), -c)
                t, q, c = t + heating * condensed, q - condensed, c + condensed
                half = math.sqrt(r)
                quarter = math.sqrt(half)
                to_rain = k_accrete * c * half * quarter * math.sqrt(quarter)
                to_rain = min((to_rain + k_auto * max(c - 5e-4, 0.0)) * dt, c)
                c, r = c - to_rain, r + to_rain
                if q < full:
                    dried = r * -math.expm1(-k_dry * dt * (1 - q / full))
                    t, q, r = t - heating * dried, q + dried, r - dried
                falling = r * min(k_fall * math.sqrt(math.sqrt(math.sqrt(r))) * dt / 500.0, 0.9)
                ts[z], qs[z], cs[z], rs[z] = t, q, c, r - falling + from_above
                from_above = falling
            surface[column] += from_above


def cloud_microphysics(temp, vapour, cloud, rain, pressure, tuning, steps, dt=20.0, cooling=2e-3):
    columns = [a.reshape(-1, len(pressure)) for a in (temp, vapour, cloud, rain)]
    rates, surface = tuple(tuning * (2.2, 1e-3, 4e-3, 14.0)), np.zeros(temp.shape[:-1])
    rain_out(*columns, pressure, rates, steps, dt, cooling, surface.reshape(-1))
    return surface, np.count_nonzero(cloud > 1e-5, axis=-1)


PORTS = {
    "acoustic_wave": partial(drivers.acoustic_wave, propagate),
    "american_option": partial(drivers.american_option, march),
    "cloud_microphysics": cloud_microphysics,
    "gray_scott": gray_scott,
    "pic_plasma": pic_plasma,
    "redblack_sor": redblack_sor,
    "soft_dtw": soft_dtw,
}


def variants(name):
    return by_thread_count(PORTS.get(name))
