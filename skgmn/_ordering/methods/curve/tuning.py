"""The curve method's tunable numbers."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class CurveTuning:
    """Pass a changed copy to `CurveChain.fit` or `fit_curve` to try other values."""

    fitted_rows: int = 8000  # more hardly move the curve
    voting_rows: int = 1000  # the vote holds all distances among these
    most_components: int = 50
    rows_per_component: int = 40  # beyond the voters' components, the curve takes one for every so many rows
    wild: float = 4.0  # a row this many times as far out as nine rows in ten is left out of the fit
    max_iter: int = 200
    tolerance: float = 1e-2  # nats per row

    # Abundances become shares of their row, to the first power, over their column's total, to the second.
    # Hellinger's distance would waste the rare columns, and a single one can rule the chi-square distance.
    profile_power: float = 0.75
    rarity_power: float = 0.25

    # Starts
    graph_components: int = 6
    graph_neighbours: int = 4
    whitenings: tuple[float, ...] = (0.0, 0.3, 0.5, 0.7, 0.9)  # time often hides behind strong components
    stops: tuple[int, ...] = (12, 18, 27, 40, 60, 90, 140, 210, 400)  # few cut corners; many thread the noise
    few_rows: int = 40  # up to here every row is a stage of its own

    # The voters' curves
    components: int = 16  # a full noise covariance over more would need many rows
    waves: int = 14  # degrees of freedom: enough for a few turns
    rounds: int = 5  # of EM for each start: they clean an order up, and many more would let it wander
    first_window: float = 0.04  # the share of the whole time by which a start may misplace a row
    cuts: int = 48  # places at which to try cutting a line whose ends meet

    # The vote. Its weights leave a handful of orders a say, not one and not all.
    neighbours: int = 10  # that an order should keep close to a row; the j-th nearest counts 1 / j
    whitening: float = 0.3  # lets weak components, which the curves have not seen, help to choose neighbours
    gain_vote: float = 8.0  # for the log of an order's evidence
    stretch_vote: float = 20.0  # for the log of its neighbours' lags
    column_vote: float = 30.0  # for the log of its columns' spans
    few_vote: float = 0.4  # among few rows the above say less,
    series_vote: float = 24.0  # and the evidence of an evenly spaced series joins them
    doubt: float = 4.0  # votes are divided by this when plausible orders are drawn


TUNING = CurveTuning()
