"""`datetime64` and `timedelta64`: arithmetic, units and NaT."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from case import case

LEAP_DAY = np.datetime64("2000-02-29")


def calendar(unit, step):
    dates = np.array([0, 59, -1, 11016, -719469, 400, 19782, -25509]).astype(f"M8[{unit}]")
    spans = np.array([3, -7, 0, 1000, 5, -1, 13, 2]).astype(f"m8[{step}]")
    dates[5] = spans[4] = "NaT"
    return lambda: (dates.copy(), spans.copy())


@case(calendar("D", "h"), calendar("M", "Y"), native=False)
def dates_are_added_and_compared(d, t):
    d[1:] += t[0]
    d[2] = "2011-03"
    tests = d < d[::-1], d != d, d[0] >= LEAP_DAY, t > 0, np.isnat(t)
    return (d + t, d - d[1], d - LEAP_DAY, d[1] - 1, -t, np.diff(d), d.max()), tests


@case(calendar("D", "s"))
def durations_are_scaled_and_divided(d, t):
    ratios = t / t[::-1], t // t[::-1], t[0] / np.timedelta64(1, "m")
    return (t * 3, 2.5 * t, t / -2, t // 2, t / 0, t / 1.5, t % t[::-1], t[:4].sum()), ratios


@case(calendar("D", "W"), calendar("Y", "15m"), native=False)
def dates_change_their_unit(d, t):
    units = ("M8[Y]", "M8[M]", "M8[W]", "M8[3M]", "M8[s]")
    return (
        [d.astype(unit) for unit in units],
        t.astype("m8[D]"),
        np.is_busday(d),
        d[1, ...].astype("M8[h]"),
    )


@case(lambda: (np.datetime64("1600-01-01"), 150_000))
def every_day_has_its_month(start, n):
    months = (start + np.arange(n)).astype("M8[M]")
    return months, months.astype("M8[D]")


@dataclass
class Stay:
    began: np.datetime64


@case(lambda: (np.datetime64("2031-10-28"), 9), lambda: (LEAP_DAY, 0))
def dates_are_variables_fields_items_and_keys(start, days):
    stay, rows, by_month = Stay(start), [], defaultdict(int)
    for day in range(days):
        today = start + np.timedelta64(day, "D")
        by_month[today.astype("datetime64[M]")] += 1
        if not np.is_busday(today):
            rows.append((today, int((today - stay.began) / np.timedelta64(1, "D"))))
            stay.began = today
            print(f"{today} is day {day}", today - start)
    return stay.began, rows, sorted(by_month.items(), reverse=True)


@case(calendar("D", "D"), native=False)
def other_functions_of_dates_are_left_to_numpy(d, t):
    days = np.arange(d[0], d[1], t[0])
    found = np.searchsorted(days, d[0] + 10), np.busday_count(d[0], d[1])
    return (
        days,
        np.sort(d[:4]),
        np.array([d[1], d[0]]),
        np.full(2, d[0]),
        found,
        d[:2],
        t[:4].mean(),
    )


@case(calendar("D", "M"), native=False)
def dates_raise_as_numpy_does(d, t):
    d[0] = d[1]
    return d + t


@case(lambda: ([Stay(LEAP_DAY + k) for k in range(40)], LEAP_DAY + 20))
def a_long_list_of_objects_has_dates(stays, today):
    for stay in stays[:]:
        if stay.began > today:
            stay.began -= np.timedelta64(1, "W")
        if not np.is_busday(stay.began):
            stays.remove(stay)
    stays.append(Stay(today))
