"""``--save`` and ``--reference``: a fitted order in a file, and new rows placed on it."""

import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from skgmn._data.preparation import Prepared, Recipe
from skgmn._files.errors import counted, listed
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn.cli._verdicts import verdict_on

if TYPE_CHECKING:
    from skgmn.cli._result import Placement


def save_reference(path: Path, result: "Placement") -> None:
    """The orderer with how its rows were prepared, as `skgmn.load` and `skgmn.pseudotime` take it."""
    from skgmn import save
    from skgmn._pseudotime import keep_recipe

    is_pictures = isinstance(result.source, Frames)
    recipe = Recipe([], shape=np.atleast_3d(result.X[0]).shape) if is_pictures else result.prepared.recipe
    keep_recipe(result.orderer, recipe)
    save(result.orderer, path)


class Reference:
    """The orderer of ``--reference``. One that was fitted in Python may have no ``recipe``."""

    def __init__(self, flags: SimpleNamespace, verbose: int) -> None:
        from skgmn import GenerativeMarkovOrderer, load

        self.flags = flags
        self.verbose = verbose
        self.subject = f"--reference {flags.reference}"
        self.model = load(flags.reference)
        if not isinstance(self.model, GenerativeMarkovOrderer) or not hasattr(self.model, "order_"):
            raise ValueError(f"{self.subject} holds no fitted order. Give a file from skgmn order --save.")
        self.model.set_params(device=flags.device, n_jobs=flags.n_jobs, verbose=verbose)
        self.recipe: Recipe | None = self.model._model.recipe
        if self.recipe is None and hasattr(self.model, "feature_names_in_"):
            self.recipe = Recipe(list(self.model.feature_names_in_))

    @property
    def columns(self) -> list[str]:
        """Those to read from a table, or none if all count: a cell's total is over all of its genes."""
        return self.recipe.labels if self.recipe and self.recipe.total is None else []

    def prepare(self, source: Frames | Samples) -> Prepared:
        """The rows of ``source``, as those of the reference were prepared."""
        shape = self.recipe.shape if self.recipe else None
        if isinstance(source, Frames) != (shape is not None):
            made = "pictures" if shape else "rows of numbers"
            raise ValueError(f"{self.subject} was made from {made}, and {source.path} holds none.")
        self._check_batches()
        if isinstance(source, Frames):
            return Prepared(source.shrink(None, self.verbose, shape), [])
        if self.recipe is None:
            source.notes.append("The reference does not name its columns: took these as they stand.")
            return Prepared(source.data, source.feature_names)
        place = self.recipe.place
        if place.startswith("obsm") and not self.flags.use_rep:
            raise ValueError(
                f"{self.subject} was made from {place}, and an embedding that is computed anew has other "
                "axes. Save it again with --use-rep X or, if these cells are in that very embedding, name "
                "it with --use-rep."
            )
        if place != source.place and not (self.flags.use_rep or self.flags.layer):
            source.notes.append(f"The reference was made from {place}: see --use-rep and --layer.")
        rows = self.recipe.apply(source.data, source.feature_names)
        return Prepared(rows, self.recipe.labels, "as the reference")

    def place(self, source: Frames | Samples, prepared: Prepared, hints: dict[str, Any]) -> "Placement":
        from skgmn._pseudotime import placed
        from skgmn.cli._result import Placement

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")  # they were matched
            rows = placed(self.model, prepared.rows, hints["batches"])
            if self.model._model.novelty is not None:  # 0.2 did not keep it
                rows["likeness"] = self.model.score_samples(prepared.rows, batches=hints["batches"])
        rows["duplicate_of"] = None
        order = np.lexsort((rows["progress"], rows["position"]))
        left_out = {} if isinstance(source, Frames) else source.left_out
        result = Placement(source, prepared, self.model, hints, rows, order, left_out, [])
        result.notes += self._findings(result)
        return result

    def _check_batches(self) -> None:
        correction = self.model._model.correction
        if self.flags.batches and correction is None:
            raise ValueError(
                f"{self.subject} was made without --batches, and has nothing to adjust them to. "
                "Save it again with --batches, if need be with one label for all rows."
            )
        if not self.flags.batches and correction is not None and len(correction.names) > 1:
            raise ValueError(
                f"{self.subject} was made with batches ({listed(correction.names)}). Give --batches COLUMN "
                "for these rows too; a new batch is adjusted from its own rows."
            )

    def _findings(self, result: "Placement") -> list[str]:
        model = self.model
        lines = [
            f"Placed {counted(len(result.rows), result.noun)} on {self.flags.reference}, without a fit. The "
            f"reference's reliability is {model.reliability_:.2f}. {verdict_on(model.reliability_).sentence}"
        ]
        if len(strangers := np.flatnonzero(result.rows.get("likeness", 0) < -1)):
            names = listed([result.source.names[row] for row in strangers], 3)
            lines.append(
                f"Do not rely on the places of {len(strangers):,} of them, which are like nothing in the "
                f"reference (likeness below -1): {names}."
            )
        if model.labels_.max() > 0:
            lines.append("The reference has several sequences. A position is on whichever fits best.")
        return lines
