"""How a tiled run is cut and where it computes."""

from dataclasses import dataclass

from napari_edgerefine.arrays import Shape
from napari_edgerefine.errors import InputError


@dataclass(frozen=True)
class Tiling:
    """`tile` is the size of a tile without its overlap; by default it follows from free memory.

    Tiles run in `workers` threads here, or on the dask cluster at the address `scheduler`.
    """

    tile: Shape | None = None
    workers: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers < 1:
            raise InputError(f"The number of workers is {self.workers}; give 1 or more.")
        if self.workers > 1 and self.scheduler is not None:
            raise InputError(
                "A cluster has its own workers. Give workers or a scheduler, not both."
            )
