import numpy as np
import pytest
from sklearn.utils import Bunch

from skgmn._analysis.labels import explained_by

ROWS = np.arange(400)


def model(cyclic=False):
    branches = {"branch_": ROWS % 2, "branch_parents_": np.array([-1, -1])}
    return Bunch(order_=ROWS, position_=ROWS / 400, cyclic=cyclic, **branches)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.where(ROWS < 200, "early", "late"), (0.75, 0)),
        (np.where(ROWS < 10, None, ROWS % 2), (0, 1)),
        (np.random.default_rng(0).integers(50, size=400), (0, 0)),
        (ROWS, (0, 0)),
        (np.zeros(400), (0, 0)),
        (np.full(400, np.nan), (0, 0)),
    ],
)
def test_shares_are_those_beyond_chance(labels, expected):
    assert explained_by(labels, model()) == pytest.approx(expected, abs=0.05)


def test_a_stretch_of_a_loop_counts_across_its_cut():
    assert explained_by((ROWS + 100) % 400 < 200, model(cyclic=True)).order == pytest.approx(0.41, abs=0.01)
