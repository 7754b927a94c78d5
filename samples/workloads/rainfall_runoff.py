"""Daily rainfall-runoff bucket model (snow, soil moisture, two groundwater stores, triangular
routing). The loss is one minus the Nash-Sutcliffe efficiency on the days that have an
observation."""

import numpy as np

BOUNDS = {
    "t_melt": (-1.0, 2.0),
    "degree_day": (1.0, 6.0),
    "capacity": (50.0, 500.0),
    "beta": (1.0, 5.0),
    "wilt": (0.3, 1.0),
    "percolation": (0.0, 4.0),
    "threshold": (0.0, 50.0),
    "k_flood": (0.1, 0.5),
    "k_fast": (0.02, 0.25),
    "k_slow": (0.001, 0.1),
}


def routing_weights(days):
    w = np.minimum(np.arange(1, days + 1), np.arange(days, 0, -1)).astype(float)
    return w / w.sum()


def run(theta, rain, temp, pet, observed, lag=5):
    p = {name: lo + (hi - lo) * x for (name, (lo, hi)), x in zip(BOUNDS.items(), theta)}
    snow, soil, upper, lower = 0.0, 0.5 * p["capacity"], 0.0, 20.0
    flow = np.zeros(len(rain))
    stores = np.zeros((len(rain), 4))

    for t in range(len(rain)):
        if temp[t] < 0.0:
            snow += rain[t]
            water = 0.0
        else:
            melt = min(snow, p["degree_day"] * max(temp[t] - p["t_melt"], 0.0))
            snow -= melt
            water = rain[t] + melt

        recharge = water * (soil / p["capacity"]) ** p["beta"]
        soil += water - recharge
        if soil > p["capacity"]:
            recharge += soil - p["capacity"]
            soil = p["capacity"]
        soil -= pet[t] * min(1.0, soil / (p["wilt"] * p["capacity"]))

        upper += recharge
        down = min(upper, p["percolation"])
        upper -= down
        lower += down
        quick = p["k_fast"] * upper + p["k_flood"] * max(upper - p["threshold"], 0.0)
        base = p["k_slow"] * lower
        upper -= quick
        lower -= base

        flow[t] = quick + base
        stores[t] = snow, soil, upper, lower

    routed = np.convolve(flow, routing_weights(lag))[: len(flow)]
    seen = ~np.isnan(observed)
    seen[:30] = False  # warm-up
    obs = observed[seen]
    nse = 1 - np.sum((routed[seen] - obs) ** 2) / np.sum((obs - obs.mean()) ** 2)
    return routed, stores, nse


def loss(theta, rain, temp, pet, observed, lag=5):
    return 1.0 - run(theta, rain, temp, pet, observed, lag)[2]


GRAD = (0, 3)


def inputs(size):
    days = {"small": 730, "full": 91250}[size]
    rng = np.random.default_rng(8)
    season = np.sin(2 * np.pi * np.arange(days) / 365)
    rain = rng.gamma(0.8, 9.0, days) * (rng.random(days) < 0.45)
    temp = 7 + 11 * season + rng.normal(0, 3, days)
    pet = 1.8 + 1.5 * season
    observed = (0.2 + np.convolve(rain, 0.09 * 0.8 ** np.arange(20))[:days]) * (1 - 0.3 * season)
    observed[rng.random(days) < 0.05] = np.nan
    theta = np.array([0.5, 0.41, 0.38, 0.3, 0.57, 0.35, 0.36, 0.37, 0.33, 0.29])
    return theta, rain, temp, pet, observed
