"""The control: more of the same fit, with no sharpening prior."""

from dataclasses import dataclass

from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.methods.base import Candidate, Method, Task, nearest_phases


@dataclass(frozen=True, kw_only=True)
class Continue(Method):
    """Go on fitting under the problem's own bounds and penalties.

    A reconstruction that stopped early improves under any further descent, so this is what a
    sharpening prior must beat before it gets the credit.
    """

    key = "continue"
    title = "Continue (control)"

    def sharpen(self, task: Task) -> Job[Candidate]:
        field, best = yield from task.continued(self.budget(task), "Running the control")
        return nearest_phases(field, task.value_tensor(), best)
