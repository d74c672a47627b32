"""The tree method's tunable numbers."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class TreeTuning:
    """Pass a changed copy to `TreeChain.fit` or `fit_tree` to try other values.

    Lengths are in units of the rows' root mean square distance from their mean.
    """

    # The rows
    fitted_rows: int = 3000
    searched_rows: int = 700  # among those, for the choice of shape
    wild: float = 4.0  # a row this many times as far out as nine rows in ten is left out of the fit
    components: int = 14  # each shrinks by its share of variance beyond the next one's
    profile_power: float = 0.65  # abundances become shares, to this power
    rarity_power: float = 0.15

    # The model
    spacing: float = 0.15  # of the nodes,
    most_nodes: int = 80  # unless that makes more
    tail: float = 10.0  # the degrees of freedom of the noise
    least_noise: float = 0.04  # added in every direction, so that exact data stays finite
    roundness: float = 0.1  # the share by which the noise is pulled towards a sphere,
    round_rows: float = 10.0  # and the rows that pull it further
    stiffness: float = 0.5  # against bends shorter than the noise's longest axis
    stiff_rows: int = 200  # few rows make a stiffer tree: this many are added to its weight
    tension: float = 0.002  # against length
    evenness: float = 0.5  # the share of the nodes' weights that is not learnt
    max_iter: int = 10
    tolerance: float = 1e-2  # nats per row

    # The search
    starts: tuple[int, ...] = (6, 12, 24, 44)  # clusters: few miss short branches, many wind through noise
    rows_per_cluster: int = 6
    rounds: int = 4  # of EM after each change of shape
    fewest_rows: int = 5  # on a branch that ends in a tip
    tip_share: float = 1 / 3  # of its rows are the tip
    tip_rows: int = 10  # a branch of this many rows counts for 1 / √2 of its clearance
    most_strangers: float = 0.15  # the share of a tip's nearest rows that may lie on other branches
    slight: float = 2.0  # clearances, in noise deviations: below this many tips go at once,
    least_clearance: float = 3.3  # no tip has less,
    clear: float = 5.0  # and none with more is cut
    parameter_cost: float = 0.5  # nats for each degree of freedom
    tip_gain: float = 0.08  # nats per row, for each deviation by which a tip is clear
    tip_par: float = 3.8  # of this
    vote: float = 1.0  # nats per row, for a correlation of 1 with the other trees, or with known times

    # What is said about the tree
    fork_clearance: float = 4.5  # for "auto" to prefer a tree, two tips must be this clear,
    fork_rows: int = 20  # each with this many rows on its branch
    neighbours: int = 12  # rows are connected through so many nearest rows
    n_plausible: int = 8  # orders in the spread
    temperature: float = 0.1  # nats per row by which a rival tree may trail, and still be among them


TUNING = TreeTuning()
