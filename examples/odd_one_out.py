"""Find the odd row out in a set.

A row's surprise is how much less likely the rest of its set makes it: log p(x) − log p(x | the rest).
The model learns from one half of the digits what sets look like. It is then shown sets from the other
half, without labels: seven drawings of one digit and one of another.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skgmn import Bruno


def surprises(bruno, rows):
    given_the_rest = [
        bruno.score_samples(rows[[i]], context=np.delete(rows, i, axis=0))[0] for i in range(len(rows))
    ]
    return bruno.score_samples(rows) - given_the_rest


X, y = load_digits(return_X_y=True)
X_train, X, y_train, y = train_test_split(X, y, test_size=0.5, random_state=0)
bruno = Bruno(random_state=0).fit(X_train, y_train)

rng = np.random.default_rng(0)
n_sets, n_found = 20, 0
for _ in range(n_sets):
    host, intruder = rng.choice(10, 2, replace=False)
    hosts = rng.choice(np.flatnonzero(y == host), 7, replace=False)
    members = rng.permutation([*hosts, rng.choice(np.flatnonzero(y == intruder))])
    odd = members[surprises(bruno, X[members]).argmax()]
    n_found += y[odd] == intruder
    print(f"{y[members]}: the most surprising is a {y[odd]}")
print(f"Found the intruder in {n_found} of {n_sets} sets; guessing finds one in eight.")
