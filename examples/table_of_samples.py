"""Order a table of noisy samples in pandas, when only the first sample is known."""

import numpy as np
import pandas as pd

from skgmn import GenerativeMarkovOrderer
from skgmn.metrics import kendall_score

# A simulated time course: each gene rises and falls once, and is measured with noise.
rng = np.random.default_rng(0)
hours = rng.uniform(0, 48, 150)
peaks = rng.uniform(0, 48, 60)
expression = 3 * np.exp(-(((hours[:, None] - peaks) / 12) ** 2)) + rng.normal(0, 0.7, (150, 60))
table = pd.DataFrame(expression).add_prefix("gene_").add_prefix("sample_", axis=0)
untreated = table.index == table.index[hours.argmin()]

model = GenerativeMarkovOrderer(random_state=0).fit(table, start=untreated)
ordered = table.assign(pseudotime=model.position_).iloc[model.order_]

print(ordered[["gene_0", "gene_1", "pseudotime"]].round(2))
print(f"method: {model.method_}")
print(f"signed τ against the true hours: {kendall_score(hours, order=model.order_, signed=True):.2f}")
