"""The tree method's tunable numbers."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class TreeTuning:
    """Pass a changed copy to `TreeChain.fit` or `fit_tree` to try other values.

    ``python benchmarks/trees.py rules`` shows what each rule gains.
    """

    # The rows
    fitted_rows: int = 3000  # more hardly move the clusters
    wild: float = 4.0  # a row this many times as far out as nine rows in ten is left out of the fit
    components: int = 18  # each shrinks by its share of variance beyond the next one's
    profile_power: float = 0.65  # abundances become shares, to this power
    rarity_power: float = 0.15  # and rare columns count for more

    # Each tree
    n_trees: int = 10
    fewest_clusters: int = 8  # of the coarsest tree
    most_clusters: int = 48  # of the finest,
    rows_per_cluster: int = 6  # unless that leaves a cluster fewer rows than this
    roundness: float = 0.3  # the share by which the noise is pulled towards a sphere
    least_noise: float = 0.04  # of the rows' spread, added in every direction to keep exact data finite
    local_scale: float = 0.7  # a link is divided by this power of the links around it: sparse stages join
    fewest_rows: int = 5  # on a branch that ends in a tip
    most_strangers: float = 0.3  # the share of a tip's nearest rows that may lie on other branches

    # The tree that names the branches
    max_iter: int = 10
    tolerance: float = 1e-2  # nats per row

    # When "auto" prefers a tree
    fork_rows: int = 20  # two tips must have this many rows each
    fork_gain: float = 0.2  # nats per left-out row, by which the tree must beat its best line
    curve_loss: float = 0.4  # a curve that falls short by so many takes the branches for noise
    agreement: float = 0.7  # the τ from which a tree and a curve tell the same time

    neighbours: int = 12  # for the warning of unconnected groups: rows connect through so many nearest rows


TUNING = TreeTuning()
