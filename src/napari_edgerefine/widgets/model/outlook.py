"""What the session's entries allow, and what to do next."""

from contextlib import suppress
from dataclasses import dataclass

from napari_edgerefine.errors import InputError
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.model.work.series import frame_axis

_TILED_PHYSICS = ("blur", "parallel", "identity")


@dataclass(frozen=True)
class Outlook:
    advice: str
    #: The memory of a run; None while the entries describe none.
    needed_bytes: int | None
    frames: bool
    tiles: bool


def outlook(session: Session) -> Outlook:
    data, frames = session.sources.data, False
    tiles = session.physics.kind.key in _TILED_PHYSICS
    with suppress(InputError):
        frames = frame_axis(data.layer, data.peek()) is not None
    try:
        request = session.peek()
        missing = " and ".join(session.physics.form.missing)
        step = f"Type {missing}, then press Run." if missing else request.next_step()
        advice = " ".join((*request.data.notes, step))
        return Outlook(advice, request.needed_bytes(), frames, tiles)
    except InputError as error:
        return Outlook(str(error), None, frames, tiles)
