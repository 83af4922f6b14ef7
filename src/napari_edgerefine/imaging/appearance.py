"""What an image's objects look like, as a record that holds for every part of the image."""

from dataclasses import dataclass

from napari_edgerefine.fitting.data.units import Units
from napari_edgerefine.imaging.start import Start


@dataclass(frozen=True)
class Appearance:
    """Grey values are in `units`.

    `values` are the phases' typical values, and `widths` the blur's σ in voxels. `shading` is how
    much of the slow change of the lowest and the highest phase is real, at the scale `broad`.
    `noise` and `signal` are spectra near the edges, for a contrast of one, and `white` is the
    deviation of the noise's white part. `scatter` is how far each phase strays from its value,
    over the contrast. `uniform` phases under white noise need none of this.
    """

    units: Units
    start: Start
    values: tuple[float, ...]
    widths: tuple[float, ...]
    broad: float
    white: float
    shading: tuple[float, float] = (0.0, 0.0)
    noise: tuple[float, ...] = ()
    signal: tuple[float, ...] = ()
    scatter: tuple[float, ...] = ()
    uniform: bool = False

    @property
    def contrast(self) -> float:
        return self.values[-1] - self.values[0]

    @property
    def steps(self) -> tuple[float, ...]:
        """The phases' values on a scale from 0 to 1."""
        return tuple((value - self.values[0]) / self.contrast for value in self.values)

    def describe(self) -> str:
        """Sentences for the report."""
        scatter = ", ".join(f"{share:.0%}" for share in self.scatter)
        sentences = [
            f"The phases scatter by {scatter} of their contrast; texture and noise were given a "
            "fitted spectrum."
        ]
        if self.start.glow is not None:
            sentences.append("A background glow was fitted.")
        if self.start.unequal:
            sentences.append("Each object has its own brightness, and ends at half its height.")
        elif any(self.shading):
            sentences.append("The phases' values change slowly across the field.")
        return " ".join(sentences)
