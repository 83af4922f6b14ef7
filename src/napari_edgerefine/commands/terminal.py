"""Results go to standard output, and progress and complaints to standard error."""

import sys
from contextlib import closing
from enum import IntEnum
from typing import TypeVar

import typer
from tqdm import tqdm

from napari_edgerefine.progress import Job, Progress, finish

T = TypeVar("T")


class Exit(IntEnum):
    # 2 is what the argument parser gives for wrong usage.
    DONE = 0
    ERROR = 1
    REFUSED = 3
    INTERRUPTED = 130


def say(text: str) -> None:
    # A pipe on Windows cannot take χ.
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(text.encode(encoding, "replace").decode(encoding))


def complain(text: str) -> None:
    typer.echo(text, err=True)


def watched(job: Job[T]) -> T:
    """Run a job under a progress bar. Logs get one line per stage instead."""
    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}, {remaining} left"
    stages = [""]
    with closing(job), tqdm(total=1, bar_format=layout, leave=False, disable=None) as bar:

        def show(progress: Progress) -> None:
            if bar.disable and progress.stage != stages[-1]:
                stages.append(progress.stage)
                complain(f"{progress.fraction:4.0%} {progress.stage}")
            elif not bar.disable:
                bar.set_description_str(progress.stage, refresh=False)
                bar.update(min(progress.fraction, 1) - bar.n)

        return finish(job, show)
