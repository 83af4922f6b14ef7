"""Whether a job fits in memory, told from shapes alone."""

import importlib.util
import math
import os
import sys
from pathlib import Path

from napari_edgerefine.arrays import Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.base import LinearOperator, Operator

BYTES_PER_VOXEL = 100
BYTES_PER_ENTRY = 20
#: The earlier steps that a quasi-Newton descent keeps, under physics that may be nonlinear.
HISTORY_BYTES_PER_VOXEL = 250
_CONTROL_GROUP = Path("/sys/fs/cgroup")
#: Per version of Linux's control groups: the limit, the usage, and the prefix of the statistics.
_CONTROL_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "total_"),
)


def bytes_for_shapes(shape: Shape, data_shape: Shape) -> int:
    """The peak memory of a two-phase refinement, without the operator's own."""
    return BYTES_PER_VOXEL * math.prod(shape) + BYTES_PER_ENTRY * math.prod(data_shape)


def estimate_bytes(operator: Operator) -> int:
    """The peak memory of a two-phase refinement under `operator`."""
    history = 0 if isinstance(operator, LinearOperator) else HISTORY_BYTES_PER_VOXEL
    own = operator.working_bytes() + history * math.prod(operator.shape)
    return bytes_for_shapes(operator.shape, operator.data_shape) + own


def available_bytes() -> float:
    """Free memory, or less where a container or `ulimit -v` caps this process."""
    limits = [math.inf]
    used = 0
    if importlib.util.find_spec("psutil"):
        import psutil

        limits.append(psutil.virtual_memory().available)
        used = psutil.Process().memory_info().vms
    if sys.platform != "win32":
        import resource

        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
        cap, _ = resource.getrlimit(resource.RLIMIT_AS)
        if cap != resource.RLIM_INFINITY:
            limits.append(max(cap - used, 0))
    return min(*limits, _container_bytes())


def _container_bytes() -> float:
    """A container's limit less what it uses. Cached files are dropped when memory runs short."""
    for limit_name, usage_name, prefix in _CONTROL_FILES:
        path = _CONTROL_GROUP / limit_name
        if not (path.exists() and (limit := path.read_text().strip()).isdigit()):
            continue
        usage, table = _CONTROL_GROUP / usage_name, path.with_name("memory.stat")
        used = int(usage.read_text()) if usage.exists() else 0
        rows = dict(map(str.split, table.read_text().splitlines())) if table.exists() else {}
        cached = sum(int(rows.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
        return max(int(limit) - max(used - cached, 0), 0)
    return math.inf


def require_memory(needed: int) -> None:
    """Refuse a job that needs more bytes than there are."""
    if needed > (available := available_bytes()):
        raise InputError(
            f"This needs about {needed / 1e9:.3g} GB of memory, and {available / 1e9:.3g} GB are "
            "available. Crop or bin the volume, or refine it in tiles."
        )
