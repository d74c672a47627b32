"""The path method's tunable numbers."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class PathTuning:
    """Pass a changed copy to `PathChain.fit` or `rank_orders` to try other values."""

    # Proposals
    n_costs: int = 5  # of those in `propose`
    effort: float = 0.25  # a proposal need not be the shortest path: annealing follows, on a better loss
    whitened_components: int = 96  # whitening costs the cube of this; weaker components are only rescaled
    shrinkage: float = 0.05  # the share of a typical step variance added in every direction before whitening

    # The linear transition
    momenta: tuple[float, ...] = (0.0, 0.3, 0.6, 0.8, 0.95)
    ridge: float = 0.003  # added to a scatter matrix whose eigenvalues average one
    floor: float = 0.1  # no residual counts as shorter than this share of the distance between nearest rows
    affinity_weight: float = 0.5  # partial correlations see all components, and so the thread through stills

    # Annealing under it
    heat: float = 1.5  # in nats; hotter runs forget the proposal and need far more moves
    moves_per_row: int = 400  # in one round, shared among the candidates
    most_moves: int = 4_000_000  # in one round, however long the sequence
    candidates: tuple[int, ...] = (8, 4, 2)  # annealed in each round; later rounds keep the last number
    annealed_rows: int = 20_000  # a round anneals about this many rows, and a longer sequence gets one round
    rounds: int = 6
    tolerance: float = 1e-3

    # Several sequences
    rough_rounds: int = 7
    changed_share: float = 0.01  # the rough rounds end when one changes no more than this share of the links
    guessed_components: int = 16  # weaker components would teach the network the guesses' mistakes
    steered_rows: int = 1000  # up to here the network scores every pair of rows; beyond, only whole orders
    outside_dimensions: int = 3  # columns outside the components are far from independent: they weigh so many
    steered_starts: int = 3
    steered_moves_per_row: int = 150
    thorough: bool = True  # whether the network's path is annealed and kicked
    bend_weights: tuple[float, ...] = (0.5, 1.0)  # in each pass, the momentum's weight beside the network's

    # Many short sequences
    many_sequences: int = 100  # from so many on, they say more of each other than a long search does
    short_rows: int = 50  # the longest sequence whose search is then brief
    rounds_among_many: int = 4  # in place of `rough_rounds`: a large majority is soon clear

    position_nats: float = 0.25  # what agreement with the fitted positions is worth per link, in a direction


def among_many(tuning: PathTuning, n_rows: int) -> PathTuning:
    """The tuning for one of many sequences: a brief search, if it is short."""
    if n_rows > tuning.short_rows:
        return tuning
    return dataclasses.replace(tuning, n_costs=1, candidates=(2,), rounds=1, steered_starts=2, thorough=False)


TUNING = PathTuning()
