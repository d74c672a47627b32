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
    "whole whitened lag": -0.21,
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
    "whole whitened lag": 0.74,
    "whole margin": 2.55,
    "whole rough": -0.16,
    "whole narrowness": 5.41,
    "whole affinity": -0.86,
    "whole rival": 4.51,
    "size": -0.27,
}
"""The same, that a link skips more than three rows and a twenty-fifth of the sequence."""

PATH_OVER_CURVE = {
    "constant": -1.47,
    "size": 0.26,
    "whole recedes": 2.13,
    "whole recedes far": 3.66,
    "whole lag": 0.62,
    "whole whitened lag": -2.23,
    "whole margin": 1.49,
    "whole rough": -2.83,
    "whole narrowness": 3.3,
    "whole affinity": 2.84,
    "whole rival": -11.08,
    "few columns": -5.01,
    "few columns, straight": 6.75,
}
"""The same, that a path is a better order than a curve's."""

RELIABILITY: dict[str, dict[str, float]] = {
    "path": {"constant": 0.16, "agreement": 0.55, "whole rival": -2.37, "worst join": -0.4},
    "curve": {"constant": -0.86, "agreement": 1.09},
}
"""What the plausible orders' agreement, in log odds, and each other sign add to the log odds of τ."""

WIDENING: dict[str, float] = {"path": 0.0, "curve": 0.125}
"""An interval reaches beyond its row's plausible places by this share of the mean reach."""
