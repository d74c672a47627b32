"""Choose a model size by cross-validation over sequences, then order clips that it has not seen."""

import numpy as np
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold

from skgmn import GenerativeMarkovOrderer
from skgmn.datasets import make_moving_digits
from skgmn.metrics import kendall_score, kendall_scorer

sklearn.set_config(enable_metadata_routing=True)  # so that `sequences` reaches the scorer too

clips = make_moving_digits(16, n_frames=10, n_digits=1, size=16, random_state=0)
rows = np.random.default_rng(0).permutation(len(clips.data))
X, times, sequences = clips.data[rows], clips.times[rows], clips.sequences[rows]
train, test = sequences < 12, sequences >= 12

search = GridSearchCV(
    GenerativeMarkovOrderer(method="path", random_state=0),
    {"n_components": [1, 8]},
    scoring=kendall_scorer,
    cv=GroupKFold(2),
)
search.fit(X[train], times[train], groups=sequences[train], sequences=sequences[train], times=times[train])

order = search.best_estimator_.transform(X[test], sequences=sequences[test])
print(f"best: {search.best_params_}")
print(f"τ on new clips: {kendall_score(times[test], order=order, sequences=sequences[test]):.2f}")
