"""The physics that docks, the command line and saved runs can offer."""

import inspect
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import TypeVar

from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.acoustics.photoacoustics import PhotoacousticsPhysics
from napari_edgerefine.operators.base import Operator
from napari_edgerefine.operators.blur.form import BlurPhysics
from napari_edgerefine.operators.diffusion.diffuse_optics import DiffuseOpticsPhysics
from napari_edgerefine.operators.diffusion.impedance import ImpedancePhysics
from napari_edgerefine.operators.diffusion.tank.form import TankPhysics
from napari_edgerefine.operators.diffusion.thermography import ThermographyPhysics
from napari_edgerefine.operators.identity import IdentityPhysics
from napari_edgerefine.operators.physics import Physics, Setting
from napari_edgerefine.operators.xray.divergent_form import ConePhysics, FanPhysics
from napari_edgerefine.operators.xray.form import ParallelPhysics

ENTRY_POINT_GROUP = "napari_edgerefine.physics"
BUILT_IN: tuple[type[Physics], ...] = (
    BlurPhysics,
    ParallelPhysics,
    FanPhysics,
    ConePhysics,
    DiffuseOpticsPhysics,
    ImpedancePhysics,
    TankPhysics,
    PhotoacousticsPhysics,
    ThermographyPhysics,
    IdentityPhysics,
)

P = TypeVar("P", bound=type[Physics])

_registered: dict[str, type[Physics]] = {}


def available() -> dict[str, type[Physics]]:
    """Every physics by its key: built in, installed by other packages, or registered."""
    return {physics.key: physics for physics in (*BUILT_IN, *_installed())} | _registered


def register(physics: P) -> P:
    """Offer a `Physics` class until Python exits, in place of an earlier one with its key."""
    _check(physics)
    _registered[physics.key] = physics
    return physics


def unregister(key: str) -> None:
    """Withdraw a registered physics."""
    _registered.pop(key, None)


def register_operator(
    title: str, operator: Operator | Callable[[Setting], Operator]
) -> type[Physics]:
    """Offer a ready operator, or a function that builds one from a `Setting`, without a form."""
    if not callable(operator):
        raise InputError(f"Cannot register a {type(operator).__name__}; give an operator.")

    @dataclass(frozen=True)
    class Registered(Physics):
        def build(self, setting: Setting) -> Operator:
            built = operator if isinstance(operator, Operator) else operator(setting)
            if not isinstance(built, Operator):
                raise InputError(
                    f"{title!r} built a {type(built).__name__}, not an operator. "
                    "Wrap a tensor function in `operators.Function(shape, fn)`."
                )
            return built

    Registered.title = title
    Registered.key = re.sub(r"\W+", "_", title.lower()).strip("_")
    return register(Registered)


def _check(physics: object) -> None:
    if not (isinstance(physics, type) and issubclass(physics, Physics)):
        raise InputError(
            f"{physics!r} is no Physics class. For an operator, use register_operator."
        )
    if inspect.isabstract(physics) or not all(getattr(physics, n, "") for n in ("key", "title")):
        raise InputError(f"{physics.__name__} needs a key, a title and a build method.")
    if physics.key in {own.key for own in BUILT_IN}:
        raise InputError(f"The key {physics.key!r} belongs to a built-in physics. Choose another.")


@cache
def _installed() -> tuple[type[Physics], ...]:
    found = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            physics = entry.load()
            _check(physics)
        except Exception as error:  # Another package's fault must not close every dock.
            warnings.warn(f"The physics {entry.name!r} was skipped: {error}", stacklevel=2)
        else:
            found.append(physics)
    return tuple(found)
