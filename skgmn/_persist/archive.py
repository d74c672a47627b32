"""Model files: a zip archive of one JSON document and ``.npy`` arrays, which runs no code when read."""

import datetime
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from numpy.lib import format as npy
from sklearn.frozen import FrozenEstimator

from skgmn._persist.migrations import FORMAT, check_format
from skgmn._persist.schemas import RECORDS
from skgmn._persist.staging import Staging
from skgmn._persist.state import record_of

DOCUMENT = "skgmn.json"

SPARE_BYTES = 2**26
"""Any file may unpack to this much."""

MOST_GROWTH = 20
"""It may add this many times its size, as `save` compresses only the document."""

ESTIMATORS = {name: record for name, record in RECORDS.items() if name[0].isupper()}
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
    if type(estimator) is not FrozenEstimator and record_of(type(estimator)) not in ESTIMATORS.values():
        raise _refusal(estimator)
    save_parts(estimator, path)


def save_parts(parts: Any, path: str | os.PathLike[str]) -> None:
    """`save` for estimators and arrays in a dictionary too, which `load` gives back as one."""
    arrays: list[np.ndarray] = []
    document = json.dumps({"format": FORMAT, "model": _encode(parts, arrays)})
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {os.fspath(path)!r}: its folder does not exist.")
    with Staging() as staging:
        with zipfile.ZipFile(staging.draft(target), "w") as archive:
            archive.writestr(DOCUMENT, document, zipfile.ZIP_DEFLATED)
            for number, array in enumerate(arrays):
                with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, allow_pickle=False)
        staging.commit(replaceable={target})


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is foreign, truncated or damaged, or in a newer format than this release knows; or if it
        would unpack to more than 64 MiB plus 20 times its size.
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
                unread = {member.filename: member for member in archive.infolist()}
                size = sum(member.file_size for member in unread.values())
                limit = SPARE_BYTES + MOST_GROWTH * os.fstat(file.fileno()).st_size
                if (ours := DOCUMENT in unread) and size <= limit:
                    document = json.loads(_read(archive, unread.pop(DOCUMENT)))
                    if document["format"] <= FORMAT:
                        return _decode(
                            document["model"], lambda n: _read_array(archive, unread.pop(f"{n}.npy"))
                        )
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, *_MALFORMED) as error:
            raise ValueError(damaged) from error
    if ours and size > limit:
        raise ValueError(
            f"{name} would unpack to {size:,} bytes, and the limit is {limit:,}: 64 MiB plus {MOST_GROWTH} "
            "times its size. Use the file as skgmn.save wrote it."
        )
    if ours:
        check_format(document["format"])
    raise foreign


_MALFORMED = (LookupError, ValueError, TypeError, AttributeError, RuntimeError, ArithmeticError)


def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("zipfile unpacks the other kinds of compression without a limit.")
    return archive.open(member)


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with _open(archive, member) as stream:
        return stream.read(member.file_size)


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """An array whose shape accounts for exactly the bytes that follow, so the checksum is read too."""
    with _open(archive, member) as stream:
        major, _ = npy.read_magic(stream)
        shape, _, dtype = (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(stream)
        if math.prod(shape) * max(dtype.itemsize, 1) != member.file_size - stream.tell():
            raise ValueError(f"{member.filename} does not hold an array of shape {shape}.")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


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
    if isinstance(value, datetime.timedelta):
        return "duration", (value.days, value.seconds, value.microseconds)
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
    if record_of(type(value)) in ESTIMATORS.values():
        return "estimator", (type(value).__name__, value.__getstate__())
    raise _refusal(value)


def _decode(value: Any, read_array: Callable[[int], np.ndarray]) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind not in ("array", "scalar"):
        return _BUILDERS[kind](*(_decode(item, read_array) for item in content))
    array = read_array(content)
    return array if kind == "array" else array[()]


def _estimator(name: str, stored: dict[str, Any]) -> Any:
    estimator = object.__new__(ESTIMATORS[name].cls)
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
    "duration": datetime.timedelta,
    "path": Path,
    "device": torch.device,
    "random state": _random_state,
    "generator": lambda stored: np.random.Generator(_bits(stored)),
    "frozen": FrozenEstimator,
    "estimator": _estimator,
}
