"""Times that rule out little, or that cannot be read as they were meant, are not passed over in silence."""

import numpy as np
import pytest

from skgmn import GenerativeMarkovOrderer
from skgmn._data.hints import check_hints
from skgmn._ordering.hints.constraints import agreement

T = np.random.default_rng(0).permutation(24)
ARC = np.c_[-np.cos(T / 8), np.sin(T / 8), T / 20]


@pytest.mark.parametrize("method", ["path", "curve"])
@pytest.mark.parametrize(("sign", "reach"), [(1, (0, np.nan)), (-1, (0, np.nan)), (-1, (-50, 50))])
def test_ranges_that_allow_both_directions_choose_one(method, sign, reach, monkeypatch):
    monkeypatch.setattr("skgmn._transition.fitting.FEWEST_EXAMPLES", np.inf)
    times = sign * T[:, None] + np.array(reach)
    model = GenerativeMarkovOrderer(method=method, random_state=0).fit(ARC, times=times)
    rising = np.argsort(sign * T)
    assert model.order_.tolist() == rising.tolist()
    assert model.transform(ARC).tolist() == rising.tolist()
    assert model.transform(ARC, times=-times[:, ::-1]).tolist() == rising[::-1].tolist()


def test_open_ranges_direct_a_sequence_that_is_older_than_another():
    after = np.c_[np.r_[T, -1 - T], np.full(48, np.nan)]
    older = check_hints(48, times=after, sequences=np.arange(48) // 24)[24:]
    assert agreement(np.argsort(-T), older) > 0 > agreement(np.argsort(T), older)


def test_groups_on_a_clock_are_warned_of():
    with pytest.warns(UserWarning, match="time_groups are taken to begin at the same point"):
        GenerativeMarkovOrderer(method="curve", period=24).fit(ARC, times=T, time_groups=T % 2)
