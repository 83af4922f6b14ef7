"""Trained weights and their file: safetensors, with versioned metadata."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError

if TYPE_CHECKING:
    from napari_edgerefine.topology.network import UNet

FORMAT, VERSION = "napari-edgerefine-repair", 1
WIDTHS = {2: (32, 48, 64, 64), 3: (24, 48, 64)}
SHIPPED = Path(__file__).with_name("weights")


@dataclass(frozen=True, eq=False)
class Model:
    """The weights of a repair network, in half precision, and a record of their training."""

    ndim: int
    weights: dict[str, Array] = field(repr=False)
    record: dict[str, Any]

    @classmethod
    def default(cls, ndim: int) -> Model:
        """The shipped model, which was trained on procedural shapes only."""
        return cls.load(SHIPPED / f"repair{ndim}d.safetensors")

    @classmethod
    def image_reader(cls, ndim: int) -> Model:
        """The shipped model that also sees the image, trained on simulated pictures only."""
        return cls.load(SHIPPED / f"image{ndim}d.safetensors")

    @classmethod
    def of(cls, network: UNet, record: dict[str, Any]) -> Model:
        """A copy of the network's present weights."""
        state = network.state_dict().items()
        weights = {name: tensor.half().contiguous().cpu().numpy() for name, tensor in state}
        return cls(network.ndim, weights, record)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Model:
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(path, "numpy") as file:
                about = _description(file.metadata() or {}, path)
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (OSError, SafetensorError, TypeError) as error:
            raise InputError(
                f"{path} cannot be read as weights ({error}). Choose a .safetensors file that "
                "training has saved."
            ) from error
        if not all(np.isfinite(tensor).all() for tensor in weights.values()):
            raise InputError(f"The weights in {path} hold NaN or infinity. Train them again.")
        return cls(about["ndim"], weights, about["record"])

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        from safetensors.numpy import save

        about = {"version": VERSION, "ndim": self.ndim, "record": self.record}
        content = save(self.weights, {FORMAT: json.dumps(about)})
        try:
            with Path(path).open("wb" if overwrite else "xb") as file:
                file.write(content)
        except OSError as error:
            raise InputError(
                f"{path} cannot be written ({error.strerror}). Choose another name."
            ) from error

    def network(self, reads_image: bool = False) -> UNet:
        """A new network with these weights, on the CPU."""
        from napari_edgerefine.topology.network import UNet

        network = UNet.blank(self.ndim, WIDTHS[self.ndim], reads_image)
        try:
            network.load_state_dict({k: torch.tensor(v) for k, v in self.weights.items()})
        except RuntimeError as error:
            raise InputError(
                "The weights do not fit the repair network. Train them again."
            ) from error
        return network

    def require(self, ndim: int) -> Model:
        """This model, if it is for data of `ndim` dimensions."""
        if self.ndim != ndim:
            raise InputError(
                f"The weights are for {self.ndim}-D data, and these are {ndim}-D. Use the default "
                f"weights or train {ndim}-D ones."
            )
        return self


def _description(metadata: dict[str, str], path: str | PathLike[str]) -> dict[str, Any]:
    try:
        about: dict[str, Any] = json.loads(metadata[FORMAT])
        version = about["version"]
        usable = (
            version == VERSION and about["ndim"] in WIDTHS and dict(about["record"]) is not None
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} does not hold repair weights. Choose a file that training has saved."
        ) from error
    if not usable:
        raise InputError(
            f"{path} holds {about.get('ndim')}-D weights of version {version}; this release reads "
            f"2-D and 3-D weights of version {VERSION}. Update napari-edgerefine or train again."
        )
    return about
