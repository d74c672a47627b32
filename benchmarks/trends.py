"""How near `trends` comes to the true curves of simulated columns, beside a smoothing spline for each."""

import time

import numpy as np
from scipy.interpolate import make_smoothing_spline

from skgmn import trends


def splines(X, t, grid):
    return np.column_stack([make_smoothing_spline(t, column)(grid) for column in X.T])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("| rows | error of trends | of splines | splines' time, over trends' |")
    n = 30
    t, peaks, widths = (
        (np.arange(n) + rng.random(n) / 2) / n,
        rng.random(100),
        rng.uniform(0.05, 0.4, 100),
    )
    grid = np.linspace(t[0], t[-1], 101)
    signal, truth = (np.exp(-0.5 * ((at[:, None] - peaks) / widths) ** 2) for at in (t, grid))
    X, clock = signal + rng.normal(0, 0.3, signal.shape), [time.process_time()]
    ours = trends(X, t).curves
    clock.append(time.process_time())
    theirs = splines(X, t, grid)
    ratio = (time.process_time() - clock[1]) / (clock[1] - clock[0])
    errors = [np.sqrt(np.mean((curves - truth) ** 2)) for curves in (ours, theirs)]
    print(f"| {n} | {errors[0]:.3f} | {errors[1]:.3f} | {ratio:.0f} |")
