"""Model files: a zip archive of one JSON document and ``.npy`` arrays, which runs no code when read."""

import json
import os
import secrets
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.frozen import FrozenEstimator

from skgmn._bruno.estimator import Bruno, BrunoClassifier
from skgmn._common import state
from skgmn._fewshot.estimator import GMNClassifier
from skgmn._ordering.estimator import GenerativeMarkovOrderer
from skgmn._vision.estimator import ImageEncoder

DOCUMENT = "skgmn.json"

ESTIMATORS: dict[str, Any] = {
    cls.__name__: cls
    for cls in (Bruno, BrunoClassifier, GMNClassifier, GenerativeMarkovOrderer, ImageEncoder)
}
BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator of this package to a file that `load` opens in this and every later release.

    The file holds settings and arrays only. It replaces an existing one at once or not at all. A Hugging
    Face model is saved by its name.

    Parameters
    ----------
    estimator : estimator of skgmn
        Fitted or not. For a pipeline, or an `ImageEncoder` around your own module, use ``joblib.dump``.
    path : str or path-like

    Examples
    --------
    >>> import tempfile, skgmn
    >>> model = skgmn.GenerativeMarkovOrderer().fit([[2.0], [0.0], [1.0]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     skgmn.save(model, f"{folder}/model.skgmn")
    ...     skgmn.load(f"{folder}/model.skgmn").order_
    array([1, 2, 0])
    """
    if type(estimator) not in (*ESTIMATORS.values(), FrozenEstimator):
        raise _refusal(estimator)
    arrays: list[np.ndarray] = []
    document = json.dumps({"format": state.FORMAT, "model": _encode(estimator, arrays)})
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {os.fspath(path)!r}: its folder does not exist.")
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(DOCUMENT, document, zipfile.ZIP_DEFLATED)
                for number, array in enumerate(arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            draft.chmod(target.stat().st_mode)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is foreign, truncated or damaged, or in a newer format than this release knows.
    """
    name = repr(os.fspath(path))
    foreign = ValueError(
        f"{name} is not a skgmn model file. Open a pickle with joblib.load, if you trust it."
    )
    damaged = f"{name} is a truncated or damaged model file. Copy or save it again."
    with open(path, "rb") as file:
        if not zipfile.is_zipfile(file):
            file.seek(0)
            head = file.read(64)
            raise (
                ValueError(damaged)
                if DOCUMENT.encode() in head or b"PK\x03\x04".startswith(head[:4])
                else foreign
            )
        try:
            with zipfile.ZipFile(file) as archive:
                document = json.loads(archive.read(DOCUMENT)) if DOCUMENT in archive.namelist() else None
                if document is not None and document["format"] <= state.FORMAT:
                    return _decode(document["model"], archive)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, *_MALFORMED) as error:
            raise ValueError(damaged) from error
    if document is not None:
        state.check_format(document["format"])
    raise foreign


_MALFORMED = (LookupError, ValueError, TypeError, AttributeError, RuntimeError)


def _refusal(value: Any) -> TypeError:
    return TypeError(
        f"skgmn.save stores the estimators of skgmn, with settings and arrays, and cannot store a "
        f"{type(value).__name__}. Use joblib.dump for a pipeline, a subclass or a module of your own."
    )


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """``value`` as JSON: itself if it is simple, else ``{kind: content}``. Arrays are added to ``arrays``."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    kind, content = _describe(value)
    if kind in ("array", "scalar"):
        arrays.append(content)
        return {kind: len(arrays) - 1}
    return {kind: [_encode(item, arrays) for item in content]}


def _describe(value: Any) -> tuple[str, Any]:
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        return "objects", (value.shape, value.ravel().tolist())
    if isinstance(value, np.ndarray | np.generic):
        return "array" if isinstance(value, np.ndarray) else "scalar", np.asarray(value)
    if type(value) in (list, tuple):
        return type(value).__name__, value
    if type(value) is dict:
        return "dict", value.items()
    if isinstance(value, range):
        return "range", (value.start, value.stop, value.step)
    if isinstance(value, os.PathLike):
        return "path", [os.fspath(value)]
    if isinstance(value, torch.device):
        return "device", [str(value)]
    if isinstance(value, np.random.RandomState):
        return "random state", [value.get_state(legacy=False)]
    if isinstance(value, np.random.Generator):
        return "generator", [value.bit_generator.state]
    if type(value) is FrozenEstimator:
        return "frozen", [value.estimator]
    if type(value) in ESTIMATORS.values():
        return "estimator", (type(value).__name__, value.__getstate__())
    raise _refusal(value)


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind not in ("array", "scalar"):
        return _BUILDERS[kind](*(_decode(item, archive) for item in content))
    with archive.open(f"{content}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        member.read()  # the checksum is compared at the end
    return array if kind == "array" else array[()]


def _estimator(name: str, stored: dict[str, Any]) -> Any:
    estimator = object.__new__(ESTIMATORS[name])
    estimator.__setstate__(stored)
    return estimator


def _bits(stored: dict[str, Any]) -> Any:
    bits = getattr(np.random, BIT_GENERATORS[BIT_GENERATORS.index(stored["bit_generator"])])()
    bits.state = stored
    return bits


def _random_state(stored: dict[str, Any]) -> np.random.RandomState:
    random_state = np.random.RandomState(_bits(stored))
    random_state.set_state(stored)
    return random_state


_BUILDERS: dict[str, Any] = {
    "objects": lambda shape, items: np.fromiter(items, object, len(items)).reshape(shape),
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "dict": lambda *pairs: dict(pairs),
    "range": range,
    "path": Path,
    "device": torch.device,
    "random state": _random_state,
    "generator": lambda stored: np.random.Generator(_bits(stored)),
    "frozen": FrozenEstimator,
    "estimator": _estimator,
}
