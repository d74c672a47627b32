"""How likely each link is to join true neighbours."""

from collections.abc import Sequence

import numpy as np

from skgmn._chain.linear import shared_links
from skgmn._chain.proposals import Cloud
from skgmn._common.hints import Hints


def link_confidence(
    cloud: Cloud, hints: Hints, proposals: Sequence[np.ndarray], order: np.ndarray
) -> np.ndarray:
    c = np.mean([shared_links(order, p, cloud.cyclic) for p in proposals or [order]], axis=0)
    c[-1] *= cloud.cyclic
    return c
