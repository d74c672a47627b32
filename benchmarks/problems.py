"""The problems that the weights are fitted to. None comes from a set or a kind that is set aside."""

import dataclasses

import numpy as np

import damage
import simulate
import suite

SIMULATED = {"shapes": 270, "motion": 80, "snapshots": 150, "none": 36, "plane": 120, "crossing": 50}
EXCERPTS = {"frames": 3, "motion": 8, "noisy": 5}
WITH_LOSSES = 12
"""Problems with lost rows from each real path."""

LOSSES = ("one_gap", "three_gaps", "half_lost")
DAMAGED_ROWS = 120


def with_strays(case, others, seed):
    """The start of a clip, with a few frames of other clips, or of noise. Those have no time."""
    rng = np.random.default_rng([seed, len(case.X)])
    clip = case.X[:90]
    strays = [np.resize(rng.choice(other.X), clip.shape[1]) for other in others if other is not case]
    strays += list(rng.random((len(strays) * seed, clip.shape[1])))
    strays = rng.permutation(strays)[: rng.integers(1, 7)]
    times = np.r_[case.times[:90], np.full(len(strays), np.nan)]
    return suite.Case(f"{case.name}/strays {seed}", case.family, np.r_[clip, strays], times)


def with_losses(case, seed, whole=False):
    """A stretch or the ``whole``, perhaps cropped, from which runs of rows or single ones are lost."""
    rng = np.random.default_rng([seed, len(case.X), 1])
    size = min(len(case.X), 300 if whole else rng.integers(60, 280))
    rows = rng.integers(len(case.X) - size + 1) + np.arange(size)
    X = case.rows[rows]
    if X.ndim == 3 and seed % 2:
        sides = (np.array(X.shape[1:]) * rng.uniform(0.5, 0.9, 2)).astype(int)
        top, left = rng.integers(X.shape[1:] - sides + 1)
        X = X[:, top : top + sides[0], left : left + sides[1]]
    kind = LOSSES[seed % 3] if size >= 30 else "clean"
    X, source = damage.KINDS[kind].apply(X, rng)
    cyclic = case.cyclic and size == len(case.X)
    name = f"{case.name}/{kind} {seed}"
    return suite.Case(name, case.family, X.reshape(len(X), -1), case.times[rows][source], cyclic)


def damaged(case, number):
    """A stretch under each kind of damage that changes rows. Every second frame problem keeps its shape.

    Without its shape nothing mends it, as nothing will mend a kind of damage that no one foresaw.
    """
    rng = np.random.default_rng([len(case.X), 2])
    kinds = [kind for kind in damage.KINDS.values() if kind.family == case.family and not kind.held_out]
    for turn, kind in enumerate(kinds, number):
        size = min(len(case.X), DAMAGED_ROWS)
        rows = rng.integers(len(case.X) - size + 1) + np.arange(size)
        X, source = kind.apply(case.rows[rows], rng)
        yield dataclasses.replace(
            case,
            name=f"{case.name}/{kind.name}",
            X=X.reshape(len(X), -1),
            times=case.times[rows][source],
            cyclic=case.cyclic and size == len(case.X),
            shape=case.shape if turn % 2 else (),
        )


def problems(data):
    """Each problem, with where it comes from."""
    tuned = [case for case in suite.load_corpus(data) if case.variant == "tuned" and case.family in EXCERPTS]
    frames = [case for case in tuned if case.family == "frames"]
    for kind, count in SIMULATED.items():
        yield from (("simulated", simulate.KINDS[kind](seed)) for seed in range(count))
    yield from (("lost rows", with_losses(simulate.motion_problem(seed), seed)) for seed in range(60))
    for case in tuned:
        sequences = suite.load_sequences(case.name, case.family, data)
        for seed in range(EXCERPTS[case.family]):
            yield "excerpt", suite.excerpt(sequences[seed % len(sequences)], seed)
        if case.family == "frames":
            yield from (("excerpt", with_strays(case, frames, seed)) for seed in range(2))
        for seed in range(WITH_LOSSES * (case.family != "noisy")):
            yield "lost rows", with_losses(sequences[seed % len(sequences)], seed)
    yield from (("simulated", simulate.volume_problem(seed)) for seed in range(20))
    yield from (("lost rows", with_losses(simulate.volume_problem(seed), seed, True)) for seed in range(30))
    for case in tuned:
        if case.family != "noisy":
            yield from (("lost rows", with_losses(case, seed, True)) for seed in range(12, 16))
    for number, case in enumerate(tuned):
        yield "whole", case
        yield from (("damaged", problem) for problem in damaged(case, number))
