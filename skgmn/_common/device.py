"""Where torch runs, and whether a job fits there.

A fitted module rests on the CPU, in float64. Training and evaluation move it, or a copy, to the device.
"""

import copy
import os
import threading
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from scipy import sparse

M = TypeVar("M", bound=torch.nn.Module)

CPU = torch.device("cpu")


_LOCK = threading.Lock()


def resolve_device(device: str | torch.device, float64: bool = True) -> torch.device:
    """The device to train on. One that this machine lacks is refused.

    The CPU stands in for a device without float64, such as Apple's MPS, unless the work needs none.
    """
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else CPU
    try:
        resolved = torch.device(device)
        torch.ones(1, dtype=torch.float32, device=resolved).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(
            f"device={device!r} is not available ({cause}). Use device='auto' or device='cpu'."
        ) from None
    if not float64:
        return resolved
    try:
        one = torch.ones(1, 1, dtype=torch.float64, device=resolved)
    except (TypeError, RuntimeError):
        return CPU
    if resolved.type == "cuda":
        with _LOCK:  # the first such call loads a library, and fails if two threads make it at once
            torch.linalg.cholesky(one)
    return resolved


def evaluation_device(device: str | torch.device, float64: bool = True) -> torch.device:
    """`resolve_device` for a fitted model, where the CPU stands in for an absent device too."""
    try:
        return resolve_device(device, float64)
    except ValueError:
        return CPU


def at_rest(module: M) -> M:
    """Put a trained module in the form that estimators store. Changes ``module``."""
    module.zero_grad()
    return module.cpu().double().eval().requires_grad_(False)


def on_device(module: M, device: torch.device) -> M:
    """A module at rest, ready to evaluate on ``device``. The original stays where it is."""
    return module if device.type == "cpu" else copy.deepcopy(module).to(device)


def as_tensor(rows: Any, device: torch.device = CPU, dtype: torch.dtype = torch.float64) -> torch.Tensor:
    """A dense copy of an array or sparse matrix, whatever its strides and flags."""
    dense = rows.toarray() if sparse.issparse(rows) else rows
    kind = np.float32 if dtype == torch.float32 else np.float64
    return torch.from_numpy(np.array(dense, dtype=kind, order="C")).to(device, dtype)


def memory_limit(device: torch.device = CPU) -> float:
    """Bytes that ``device`` has in all; infinite where the system does not say."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    try:
        limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        return np.inf
    try:
        return min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):  # no container, or one without a limit
        return limit


def require_memory(n_bytes: float, job: str, way_out: str, device: torch.device = CPU) -> None:
    """Refuse ``job`` up front if it cannot fit."""
    limit = memory_limit(device)
    if n_bytes > limit:
        raise ValueError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and the limit on {device} is "
            f"{limit / 1e9:,.1f} GB. {way_out}"
        )
