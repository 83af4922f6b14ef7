"""The methods by name."""

from napari_edgerefine.refinement.methods.base import Method
from napari_edgerefine.refinement.methods.control import Continue
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.methods.phase_field import PhaseField
from napari_edgerefine.refinement.methods.tv_sharpen import TVSharpen

METHODS: dict[str, type[Method]] = {
    method.key: method for method in (LevelSet, PhaseField, TVSharpen, Continue)
}
