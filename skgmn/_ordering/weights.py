"""Fitted numbers, which ``benchmarks/calibrate.py`` prints. The features are those of `evidence.py`."""

TRUE_LINK = {
    "constant": 0.46,
    "turn": 0.71,
    "margin": 1.02,
    "far margin": 0.26,
    "longer": 0.44,
    "long": 1.77,
    "long and bent": -1.86,
    "long and rivalled": -0.17,
    "lag": -0.16,
    "nearby turn": 0.99,
    "nearby recedes far": 1.16,
    "whole recedes": 1.74,
    "whole recedes far": 2.97,
    "whole lag": -1.07,
    "whole white lag": -0.47,
    "whole margin": -2.01,
    "whole rough": -1.22,
    "whole narrowness": -2.57,
    "whole affinity": 2.9,
    "whole rival": -6.42,
}
"""What each feature adds to the log odds that a link joins true neighbours."""

JUMP = {
    "constant": -1.88,
    "turn": -0.39,
    "margin": 0.33,
    "far margin": -1.28,
    "longer": 0.27,
    "long": -5.94,
    "long and bent": 0.25,
    "long and rivalled": 5.05,
    "lag": 0.19,
    "nearby turn": -1.2,
    "nearby recedes far": -0.17,
    "whole recedes": -1.0,
    "whole recedes far": -4.51,
    "whole lag": 1.34,
    "whole white lag": 0.64,
    "whole margin": 2.67,
    "whole rough": -0.39,
    "whole narrowness": 5.07,
    "whole affinity": -0.88,
    "whole rival": 4.73,
    "size": -0.35,
}
"""The same, that a link skips more than three rows and a twenty-fifth of the sequence."""

PATH_OVER_CURVE = {
    "constant": -1.66,
    "size": 0.41,
    "whole recedes": 2.82,
    "whole recedes far": 4.25,
    "whole lag": 0.73,
    "whole white lag": -2.47,
    "whole margin": 1.65,
    "whole rough": -1.92,
    "whole narrowness": 2.52,
    "whole affinity": 1.7,
    "whole rival": -13.68,
}
"""The same, that a path is a better order than a curve's."""

CONTEST = {
    "constant": 0.89,
    "size": 0.1,
    "whole recedes": 2.33,
    "whole recedes far": 2.91,
    "whole lag": 0.5,
    "whole white lag": -1.86,
    "whole margin": 1.47,
    "whole rough": -3.16,
    "whole narrowness": 2.45,
    "whole affinity": 1.59,
    "whole rival": -10.21,
    "path agreement": 0.42,
    "curve agreement": -0.97,
}
"""The same, once the curve has been fitted too."""

RELIABILITY: dict[str, tuple[float, float]] = {"path": (0.0, 1.0), "curve": (-0.86, 1.12)}
"""The offset and slope from the log odds of the plausible orders' agreement to those of τ."""

WIDENING: dict[str, tuple[float, float]] = {"path": (0.5, 0.5), "curve": (1.0, 0.125)}
"""An interval reaches the first times as far as its plausible places, plus the second times the mean."""
