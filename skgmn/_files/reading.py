"""Any path, to the reader of its format."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from sklearn.utils import Bunch

from skgmn._files import dicom, formats, nifti, table, tenx, tiff
from skgmn._files.animation import AnimationFrames
from skgmn._files.folder import read_folder
from skgmn._files.h5ad import read_h5ad
from skgmn._files.npy import read_npy
from skgmn._files.options import unused_options
from skgmn._files.samples import Layout, Samples
from skgmn._files.source import Frames
from skgmn._files.video_frames import VideoFrames


def open_source(
    path: Path,
    layout: Layout,
    series: str | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    verbose: int = 0,
    skip_bad: bool = False,
) -> Frames | Samples:
    ending = path.suffix.lower()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if tenx.is_tenx(path):
        return tenx.read_tenx(path, use_rep, layer)
    if path.is_dir():
        return read_folder(path, series, verbose=verbose, skip_bad=skip_bad)
    if not path.is_file():
        raise ValueError(f"{path} is no file or folder. Save its content to a file first.")
    if table.is_table(path):
        return table.read_table(path, layout)
    if ending == ".npy":
        return read_npy(path, layout)
    if ending == ".h5ad":
        return read_h5ad(path, use_rep, layer)
    return _open_pictures(path, series, skip_bad)


def _open_pictures(path: Path, series: str | None, skip_bad: bool) -> Frames:
    match formats.kind_of(path):
        case "video" | "gif":
            return VideoFrames(path)
        case "tiff":
            return tiff.TiffFrames(path, skip_bad)
        case "image":
            return AnimationFrames(path)
        case "dicom":
            return dicom.DicomFrames(path, [path], series, skip_bad=skip_bad)
        case "nifti":
            return nifti.NiftiFrames(path)
    raise ValueError(
        f"{path} is of no kind that skgmn reads. Give a folder of images or DICOM files, a video, "
        "a TIFF stack, or a NIfTI, CSV, TSV, Excel, .npy or .h5ad file."
    )


def read(
    path: str | os.PathLike[str],
    *,
    size: int | None = None,
    series: int | str | None = None,
    skip_bad: bool = False,
    use_rep: str | None = None,
    layer: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    names: str | None = None,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    transpose: bool = False,
    missing: Sequence[str] = (),
    blanks: str = "missing",
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    verbose: int = 0,
) -> Bunch:
    """Read pictures or a table, ready for ``fit``.

    Parameters
    ----------
    path : str or path
        A folder of images or DICOM files, a video or animation, a TIFF stack, or a DICOM, NIfTI, CSV, TSV,
        Excel, ``.npy`` or ``.h5ad`` file, or a 10x Genomics folder.
    size : int, default=None
        Pictures are shrunk as they are read, in proportion, to at most the area of ``size`` × ``size``.
        By default that is 160 × 120, and less where there are many.
    series : int or "all", default=None
        The number of the DICOM series to read, where there are several.
    skip_bad : bool, default=False
        Whether to go on without the pictures that cannot be read. Either way, all are named.
    use_rep, layer : str, default=None
        Where the rows of an ``.h5ad`` file lie, as in `pseudotime`.
    sheet : str, default=None
        The sheet to read, where several hold numbers.
    header : int, default=None
        The line of a table's header, counted from 1, or 0 if it has none. By default it is found.
    names : str, default=None
        The column that names the rows. By default, the first whose entries are labels and differ.
    columns, ignore : sequence of str, default=()
        The columns that make ``data``, or those that do not. By default, all that hold numbers.
    transpose : bool, default=False
        Whether the samples stand in columns.
    missing : sequence of str, default=()
        Further marks for "not measured", beside a blank, ``NA``, ``-`` and the like.
    blanks : {"missing", "zero"}, default="missing"
        What such cells become: NaN, with a warning, or 0.
    decimal, delimiter : str, default=None
        The decimal mark, and the mark between cells. By default they are found.
    encoding : str, default=None
        Of a text file. By default, UTF-8.
    verbose : int, default=0
        Show progress bars.

    Returns
    -------
    Bunch
        ``data`` is a float32 array of shape (n, height, width[, channels]), or a table's numbers as they
        stand. ``names`` has a string for each row. ``feature_names`` labels a table's columns, and is None
        for pictures. ``frame`` is a DataFrame of all that the input says of each row, from which to take
        hints, such as ``DateTimeOriginal``. ``notes`` lists what was skipped or assumed.

    Examples
    --------
    >>> from pathlib import Path
    >>> import skgmn
    >>> _ = Path("core.csv").write_text("sample;oak;pine\\nA;0,5;3\\nB;1,5;2\\n")
    >>> core = skgmn.read("core.csv")
    >>> core.names, core.data.tolist()
    (['A', 'B'], [[0.5, 3.0], [1.5, 2.0]])
    """
    if size is not None and size < 1:
        raise ValueError(f"size must be a positive integer, got {size!r}.")
    columns, ignore, missing = ([v] if isinstance(v, str) else list(v) for v in (columns, ignore, missing))
    missing = list(map(str, missing))
    layout = Layout(
        sheet, header, names, columns, ignore, transpose, missing, blanks, decimal, delimiter, encoding
    )
    series = None if series is None else str(series)
    source = open_source(Path(path), layout, series, use_rep, layer, verbose, skip_bad)
    options = {"size": size, "series": series, "skip_bad": skip_bad, "use_rep": use_rep, "layer": layer}
    given = [name for name, value in options.items() if value]
    for name, complaint in unused_options(source, given + layout.given).items():
        warnings.warn(f"{name}= {complaint}", UserWarning, stacklevel=2)
    if isinstance(source, Frames):
        data = source.shrink(size, verbose)
        labels = None
        frame = pd.DataFrame(source.columns, index=range(len(data)))
    else:
        data = source.data
        labels = source.feature_names
        frame = source.columns.loc[source.places].infer_objects().reset_index(drop=True)
        for caution in source.cautions:
            warnings.warn(caution, UserWarning, stacklevel=2)
    return Bunch(data=data, names=source.names, feature_names=labels, frame=frame, notes=source.notes)
