"""The real sequences that ship with the package."""

from importlib.resources import files

import numpy as np
from sklearn.utils import Bunch


def load_cockatoo() -> Bunch:
    """Load a hand-held video of a cockatoo: 280 grey frames of 45 × 80 pixels.

    Returns
    -------
    clip : :class:`~sklearn.utils.Bunch`
        data : ndarray of shape (280, 3600)
            The flattened frames in their true order, with values in 0..1.
        images : ndarray of shape (280, 45, 80)
            The same values as pictures.
        times : ndarray of shape (280,)
            The frame numbers.
        DESCR : str
            The source and licence.

    Examples
    --------
    >>> from skgmn.datasets import load_cockatoo
    >>> load_cockatoo().images.shape
    (280, 45, 80)
    """
    return _load(
        "cockatoo",
        "One hand-held shot of a cockatoo, in 280 grey frames of 45 x 80 pixels. The bird moves very fast "
        "near frames 134 and 158. Reduced from cockatoo.mp4 of the imageio project (BSD 2-clause licence).",
    )


def load_mri() -> Bunch:
    """Load an MRI scan of a head: 181 slices of 53 × 64 pixels, from ear to ear.

    The two halves of a head nearly mirror each other, which tempts an ordering method to fold them together.

    Returns
    -------
    scan : :class:`~sklearn.utils.Bunch`
        data : ndarray of shape (181, 3392)
            The flattened slices in their true order, with values in 0..1.
        images : ndarray of shape (181, 53, 64)
            The same values as pictures.
        times : ndarray of shape (181,)
            The slice numbers.
        DESCR : str
            The source and licence.

    Examples
    --------
    >>> from skgmn.datasets import load_mri
    >>> load_mri().data.shape
    (181, 3392)
    """
    return _load(
        "mri",
        "An MRI scan of a head, in 181 sagittal slices of 53 x 64 pixels. "
        "Reduced from the ch2 template of Chris Rorden's MRIcron (BSD 3-clause licence).",
    )


def _load(name: str, description: str) -> Bunch:
    folder = files("skgmn.datasets") / "data"
    with (folder / f"{name}.npz").open("rb") as file, np.load(file) as arrays:
        images = arrays["images"] / 255
    return Bunch(
        data=images.reshape(len(images), -1),
        images=images,
        times=np.arange(len(images), dtype=np.float64),
        DESCR=f"{description} The full notice is the package's file datasets/data/NOTICE.",
    )
