"""The methods by name."""

from napari_edgerefine.refinement.control import Continue
from napari_edgerefine.refinement.level_set import LevelSet
from napari_edgerefine.refinement.method import Method
from napari_edgerefine.refinement.phase_field import PhaseField
from napari_edgerefine.refinement.tv_sharpen import TVSharpen

METHODS: dict[str, type[Method]] = {
    method.key: method for method in (LevelSet, PhaseField, TVSharpen, Continue)
}
