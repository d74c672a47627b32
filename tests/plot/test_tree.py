import numpy as np
import pytest

from shapes import fork
from skgmn import GenerativeMarkovOrderer, plot


@pytest.fixture(scope="module")
def fitted():
    X, t, branch = fork(250, parents=(-1, 0, 0, 1, 1))
    return GenerativeMarkovOrderer(method="tree", random_state=0).fit(X, start=t < 0.1), t, branch


def test_each_tip_has_a_lane_and_sisters_lie_side_by_side(fitted, ax):
    model, t, branch = fitted
    x, y = plot.tree(model, ax=ax).get_offsets().data[np.argsort(model.order_)].T
    np.testing.assert_array_equal(x, model.position_)
    lanes = [np.unique(y[(branch == tip) & (t % 1 > 0.5)].round()).item() for tip in (2, 3, 4)]
    assert sorted(lanes) == [0, 1, 2]
    assert abs(lanes[1] - lanes[2]) == 1


def test_colours_are_numbers_or_labels(fitted, ax):
    model, t, branch = fitted
    np.testing.assert_array_equal(plot.tree(model, t, ax=ax).get_array(), t[model.order_])
    plot.tree(model, np.where(branch, "late", r"$\early$"), ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"$\early$", "late"]
    with pytest.raises(ValueError, match="250 fitted rows"):
        plot.tree(model, t[:5])


def test_a_line_is_one_lane(ax):
    model = GenerativeMarkovOrderer(method="curve").fit(fork(30, parents=(-1,))[0])
    assert not plot.tree(model, ax=ax).get_offsets().data[:, 1].round().any()
