"""The subcommands and their flags."""

from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

import skgmn

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})


class _EachFlagOnce(TyperCommand):
    """Refuses a second value for a flag that takes one, where the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(args=list(args))[2]
        for flag in given:
            is_switch = getattr(flag, "is_flag", False) and not flag.secondary_opts
            if given.count(flag) > 1 and not (flag.multiple or is_switch):
                ctx.fail(f"{' or '.join(flag.opts + flag.secondary_opts)} may be given only once.")
        return super().parse_args(ctx, args)


def _flag(panel: str, text: str, *names: str, metavar: str | None = None, **options: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **options)


OUT = "Output"
HINT = "What you know"
MODEL = "Model"
TABLE = "Tables"
OTHER = "Pictures and cells"

Report = Annotated[Path | None, _flag(OUT, "Write an HTML page about the result.", metavar="FILE")]
Force = Annotated[bool, _flag(OUT, "Replace output that exists.", "--force")]
Quiet = Annotated[bool, _flag(OUT, "No progress and no summary.", "--quiet", "-q")]
Seed = Annotated[int, _flag(MODEL, "The same seed gives the same result.", "--seed", "--random-state", min=0)]
Device = Annotated[str, _flag(MODEL, "auto, cpu or cuda.", metavar="NAME")]
SkipBad = Annotated[bool, _flag(OTHER, "Go on without unreadable pictures, and list them.", "--skip-bad")]
Size = Annotated[int | None, _flag(OTHER, "Compare pictures at the area of N × N.", metavar="N", min=1)]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"skgmn {skgmn.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Find the order hidden in shuffled frames, photos, slices, samples or cells."""


@app.command(cls=_EachFlagOnce)
def order(
    path: Annotated[
        Path,
        typer.Argument(
            help="A folder of images, DICOM or 10x; a video or stack; a CSV, Excel, .npy or .h5ad file."
        ),
    ],
    output: Annotated[
        list[str] | None,
        _flag(
            OUT,
            "A folder for numbered copies, or an .mp4, .mkv, .tif, .nii, .csv, .xlsx or .h5ad file. "
            "May be repeated. By default, CSV on standard output.",
            "--output",
            "-o",
            metavar="PATH",
        ),
    ] = None,
    report: Report = None,
    save: Annotated[
        Path | None, _flag(OUT, "Keep the fitted order in a .skgmn file, for --reference.", metavar="FILE")
    ] = None,
    suggest: Annotated[
        int | None, _flag(OUT, "Name the rows that are most worth dating.", metavar="N", min=1)
    ] = None,
    duplicates: Annotated[
        Literal["keep", "drop"], _flag(OUT, "drop keeps only the best version of copies and thumbnails.")
    ] = "keep",
    force: Force = False,
    quiet: Quiet = False,
    reverse: Annotated[bool, _flag(OUT, "Write the order found from its other end.", "--reverse")] = False,
    split: Annotated[
        bool, _flag(OUT, "Write each sequence to its own video or stack: NAME_0, NAME_1.", "--split")
    ] = False,
    fps: Annotated[
        float | None, _flag(OUT, "Frames a second. By default the input's, or 25.", min=0.01, max=1000)
    ] = None,
    start: Annotated[
        list[str] | None,
        _flag(
            HINT, "What comes first: a name, a row number, or COLUMN=VALUE. May be repeated.", metavar="ROWS"
        ),
    ] = None,
    end: Annotated[list[str] | None, _flag(HINT, "What comes last, likewise.", metavar="ROWS")] = None,
    tip: Annotated[
        list[str] | None,
        _flag(HINT, "An end state of a tree. Repeat it for each. Needs --start.", metavar="COLUMN=VALUE"),
    ] = None,
    times: Annotated[
        str | None,
        _flag(
            HINT,
            "Numbers, dates or ranges (1375-1475, after 1200), blank where unknown; or two columns as "
            "FROM..TO; or DateTimeOriginal. All rows get dated.",
            metavar="COLUMN",
        ),
    ] = None,
    time_groups: Annotated[
        str | None, _flag(HINT, "Times compare only within a group, such as a core.", metavar="COLUMN")
    ] = None,
    strict_times: Annotated[
        bool, _flag(HINT, "Whether times bind, or are only evidence.", "--strict-times/--rough-times")
    ] = True,
    date_format: Annotated[str | None, _flag(HINT, "Such as %d/%m/%Y.", metavar="FORM")] = None,
    sequences: Annotated[
        str | None,
        _flag(HINT, "Each row's sequence. For pictures, 'folder' or 'series' will do.", metavar="COLUMN"),
    ] = None,
    n_sequences: Annotated[
        str, _flag(HINT, "How many clips are mixed. With auto, strays are set apart too.", metavar="N|auto")
    ] = "1",
    cyclic: Annotated[bool, _flag(HINT, "The order closes into a loop.", "--cyclic")] = False,
    period: Annotated[
        str | None, _flag(HINT, "The loop's length in time, such as 24h or 365.", metavar="LENGTH")
    ] = None,
    batches: Annotated[
        str | None, _flag(HINT, "Donors, sites or cameras, whose differences are not time.", metavar="COLUMN")
    ] = None,
    hints: Annotated[
        Path | None,
        _flag(HINT, "A table of further columns; its first holds the rows' names.", metavar="FILE"),
    ] = None,
    corrections: Annotated[
        Path | None, _flag(HINT, "The corrections that were saved from a report.", metavar="FILE")
    ] = None,
    reference: Annotated[
        Path | None, _flag(MODEL, "Place the rows on an order from --save, without a fit.", metavar="FILE")
    ] = None,
    method: Annotated[
        Literal["auto", "path", "curve", "tree", "paper"],
        _flag(MODEL, "path for frames and poses, curve for noisy samples, tree for branching ones."),
    ] = "auto",
    metric: Annotated[
        str,
        _flag(
            MODEL, "auto, euclidean, overlap, hellinger, braycurtis, precomputed, and more.", metavar="NAME"
        ),
    ] = "auto",
    prepare: Annotated[
        Literal["auto", "none", "counts", "standardize"],
        _flag(MODEL, "What is done to a table first. auto sees counts, and columns in different units."),
    ] = "auto",
    n_components: Annotated[str, _flag(MODEL, "Principal components to work in.", metavar="N|auto")] = "auto",
    max_iter: Annotated[str, _flag(MODEL, "The most rounds.", metavar="N|auto")] = "auto",
    seed: Seed = 0,
    n_jobs: Annotated[int, _flag(MODEL, "Cores to use; -1 is all.", metavar="N")] = -1,
    device: Device = "auto",
    names: Annotated[str | None, _flag(TABLE, "The column that names the rows.", metavar="COLUMN")] = None,
    columns: Annotated[
        list[str] | None, _flag(TABLE, "Order by this column. May be repeated.", metavar="COLUMN")
    ] = None,
    ignore: Annotated[
        list[str] | None, _flag(TABLE, "Do not order by this column. May be repeated.", metavar="COLUMN")
    ] = None,
    blanks: Annotated[Literal["missing", "zero"], _flag(TABLE, "What a blank cell means.")] = "missing",
    missing: Annotated[
        list[str] | None, _flag(TABLE, "A further mark for a blank. May be repeated.", metavar="TEXT")
    ] = None,
    transpose: Annotated[bool, _flag(TABLE, "The samples stand in columns.", "--transpose")] = False,
    sheet: Annotated[str | None, _flag(TABLE, "The sheet of a workbook.", metavar="NAME")] = None,
    header: Annotated[
        int | None, _flag(TABLE, "The header's line, from 1; 0 for none.", metavar="LINE", min=0)
    ] = None,
    decimal: Annotated[str | None, _flag(TABLE, "'.' or ','.", metavar="MARK")] = None,
    delimiter: Annotated[str | None, _flag(TABLE, "A character, or tab.", metavar="MARK")] = None,
    encoding: Annotated[str | None, _flag(TABLE, "Such as cp1252. By default UTF-8.", metavar="NAME")] = None,
    size: Size = None,
    skip_bad: SkipBad = False,
    series: Annotated[str | None, _flag(OTHER, "The DICOM series to order.", metavar="N|all")] = None,
    use_rep: Annotated[str | None, _flag(OTHER, "X, raw, or a key of obsm.", metavar="KEY")] = None,
    layer: Annotated[str | None, _flag(OTHER, "A layer to use in place of X.", metavar="KEY")] = None,
    key_added: Annotated[str, _flag(OTHER, "How new keys of an .h5ad begin.", metavar="KEY")] = "skgmn",
) -> None:
    """Put pictures or the rows of a table in order. The input is never changed."""
    flags = SimpleNamespace(**locals())
    from skgmn.cli._order import run

    run(flags)


@app.command(cls=_EachFlagOnce)
def classify(
    examples: Annotated[
        Path,
        typer.Argument(help="A folder with one subfolder of images to each class, or a file from --save."),
    ],
    photos: Annotated[Path, typer.Argument(help="The folder of images to sort.")],
    output: Annotated[
        list[str] | None,
        _flag(
            OUT,
            "A .csv or .xlsx file, or a folder for copies sorted by label. May be repeated. "
            "By default, CSV on standard output.",
            "--output",
            "-o",
            metavar="PATH",
        ),
    ] = None,
    report: Report = None,
    save: Annotated[
        Path | None, _flag(OUT, "Keep the classifier in a .skgmn file, for other photos.", metavar="FILE")
    ] = None,
    force: Force = False,
    quiet: Quiet = False,
    labels: Annotated[
        list[str] | None,
        _flag(
            HINT,
            "A CSV file with the columns name and label. Those photos become examples. May be repeated.",
            metavar="FILE",
        ),
    ] = None,
    model: Annotated[
        str | None,
        _flag(
            MODEL,
            "pixels (the default), or a Hugging Face model such as facebook/dinov2-small.",
            metavar="NAME",
        ),
    ] = None,
    reject: Annotated[
        float,
        _flag(MODEL, "The share of known photos that may be called unknown; 0 for none.", min=0, max=0.99),
    ] = 0.1,
    unknown_label: Annotated[str, _flag(MODEL, "The label of strangers.", metavar="TEXT")] = "unknown",
    transductive: Annotated[
        bool, _flag(MODEL, "Learn from the photos to sort, too, or label each on its own.")
    ] = True,
    seed: Seed = 0,
    device: Device = "auto",
    size: Size = None,
    skip_bad: SkipBad = False,
) -> None:
    """Label a folder of images, from a few examples of each class."""
    flags = SimpleNamespace(**locals())
    from skgmn.cli._classify import run

    run(flags)
