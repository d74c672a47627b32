"""Fitted numbers, which ``benchmarks/calibrate.py`` prints. The features are those of `evidence.py`."""

TRUE_LINK = {
    "constant": -0.2,
    "turn": 0.49,
    "margin": 0.82,
    "far margin": 0.27,
    "longer": 0.38,
    "long": 2.67,
    "long and bent": -1.78,
    "long and rivalled": -1.22,
    "lag": -0.18,
    "nearby turn": 1.21,
    "nearby recedes far": 1.11,
    "whole recedes": 1.58,
    "whole recedes far": 3.88,
    "whole lag": -1.26,
    "whole white lag": -0.21,
    "whole margin": -2.31,
    "whole rough": -1.27,
    "whole narrowness": -4.14,
    "whole affinity": 3.5,
    "whole rival": -4.73,
}
"""What each feature adds to the log odds that a link joins true neighbours."""

JUMP = {
    "constant": -2.13,
    "turn": -0.23,
    "margin": 0.3,
    "far margin": -1.15,
    "longer": 0.12,
    "long": -6.36,
    "long and bent": 0.38,
    "long and rivalled": 5.41,
    "lag": 0.21,
    "nearby turn": -1.05,
    "nearby recedes far": -0.16,
    "whole recedes": -1.09,
    "whole recedes far": -4.85,
    "whole lag": 1.28,
    "whole white lag": 0.74,
    "whole margin": 2.55,
    "whole rough": -0.16,
    "whole narrowness": 5.41,
    "whole affinity": -0.86,
    "whole rival": 4.51,
    "size": -0.27,
}
"""The same, that a link skips more than three rows and a twenty-fifth of the sequence."""

PATH_OVER_CURVE = {
    "constant": -1.32,
    "size": 0.12,
    "whole recedes": 2.27,
    "whole recedes far": 4.78,
    "whole lag": 0.95,
    "whole white lag": -2.42,
    "whole margin": 0.8,
    "whole rough": -2.02,
    "whole narrowness": -0.13,
    "whole affinity": 3.38,
    "whole rival": -11.56,
}
"""The same, that a path is a better order than a curve's."""

CONTEST = {
    "constant": 0.98,
    "size": -0.11,
    "whole recedes": 1.96,
    "whole recedes far": 3.04,
    "whole lag": 0.62,
    "whole white lag": -1.73,
    "whole margin": 0.6,
    "whole rough": -3.2,
    "whole narrowness": 0.88,
    "whole affinity": 2.99,
    "whole rival": -8.85,
    "path agreement": 0.4,
    "curve agreement": -0.97,
}
"""The same, once the curve has been fitted too."""

RELIABILITY: dict[str, tuple[float, float]] = {"path": (-0.23, 0.66), "curve": (-0.87, 1.09)}
"""The offset and slope from the log odds of the plausible orders' agreement to those of τ."""

WIDENING: dict[str, float] = {"path": 0.125, "curve": 0.125}
"""An interval reaches beyond its row's plausible places by this share of the mean reach."""
