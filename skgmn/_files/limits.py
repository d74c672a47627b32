"""The largest input that is read. Each is checked from a header, before the memory is taken."""

MAX_PIXELS = 150_000_000
MAX_SAMPLES = 4 * MAX_PIXELS
MAX_FRAMES = 100_000
MAX_CELLS = 50_000_000
MAX_TEXT_BYTES = 500_000_000
MAX_ARRAY_BYTES = 16_000_000_000


def check_limit(amount: float, limit: int, unit: str, subject: object, way_out: str) -> None:
    """Refuse ``subject`` if it has more than ``limit`` of ``unit``."""
    if amount > limit:
        raise ValueError(f"{subject} has {amount:,.0f} {unit}, and the limit is {limit:,}. {way_out}")


def check_picture(height: int, width: int, channels: int = 1, subject: object = "it") -> None:
    check_limit(height * width, MAX_PIXELS, "pixels", subject, "Scale it down")
    check_limit(height * width * channels, MAX_SAMPLES, "values in one picture", subject, "Scale it down")


def check_frames(n_frames: int, subject: object) -> None:
    check_limit(n_frames, MAX_FRAMES, "frames or more", subject, "Split it into parts.")


def check_cells(n_cells: int, subject: object) -> None:
    check_limit(n_cells, MAX_CELLS, "cells", subject, "Save its numbers as .npy or .h5ad.")
