"""The `edgerefine` command: its arguments. The work is in `commands`, imported only when needed."""

from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(
    help="Sharpen the edges of a reconstruction under its own physics.",
    epilog="Exit codes: 0 done or accepted, 1 error, 2 wrong usage, 3 refused, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
)


def _option(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Text = str | None
Overwrite = Annotated[bool, _option("Replace an earlier result.", None, "--overwrite")]
Device = Annotated[Text, _option("auto, cpu, cuda or mps.", "NAME")]
Frame = Annotated[int | None, _option("The frame of a time series, from 0.", "N")]
Channel = Annotated[int | None, _option("The channel, from 0.", "N")]
SettingsFile = Annotated[Path | None, _option("Settings from the dock, or a saved run.", "PATH")]
Physics = Annotated[Text, _option("blur, parallel, fan, identity (none), or another.", "KEY")]
Psf = Annotated[Text, _option("Blur by this measured PSF.", "FILE")]
Sigma = Annotated[Text, _option("Blur by a Gaussian, in the unit of the spacing.", "Z,Y,X")]
Angles = Annotated[Text, _option("Parallel beam at these angles, one per view.", "FILE")]
Attach = Annotated[list[str] | None, _option("Another array for the physics.", "KEY=FILE")]
Views = Annotated[Text, _option("Use only these views of a scan file.", "START:STOP:STEP")]
Binning = Annotated[int | None, _option("Merge so many detector pixels of a scan each way.", "N")]
ViewStep = Annotated[int | None, _option("Use every n-th view of a scan.", "N")]
Spacing = Annotated[Text, _option("The voxel size, in place of the file's.", "Z,Y,X")]
Unit = Annotated[Text, _option("The unit of --spacing, such as um; else the file's.", "NAME")]
Noise = Annotated[float | None, _option("The noise's standard deviation; else estimated.", "SD")]
NoiseMap = Annotated[Text, _option("The standard deviation of each entry.", "FILE")]
Mask = Annotated[Text, _option("Not zero where an entry was measured.", "FILE")]
Support = Annotated[Text, _option("Not zero where the object may be.", "FILE")]
Start = Annotated[Text, _option("The start: smooth, fbp, richardson-lucy or neural.", "METHOD")]
Set = Annotated[
    list[str] | None, _option("Any setting, such as physics.centre=295.5.", "NAME=VALUE", "--set")
]


@app.command()
def refine(
    data: Annotated[
        list[str],
        typer.Argument(help="Images, slice folders, scans or runs. Several make a batch."),
    ],
    out: Annotated[Path, _option("The folder for the run, or for the runs of a batch.", "DIR")],
    smooth: Annotated[
        list[str] | None, _option("The smooth start, one for each input; else made.", "FILE")
    ] = None,
    settings: SettingsFile = None,
    physics: Physics = None,
    psf: Psf = None,
    sigma: Sigma = None,
    angles: Angles = None,
    attach: Attach = None,
    views: Views = None,
    binning: Binning = None,
    view_step: ViewStep = None,
    spacing: Spacing = None,
    unit: Unit = None,
    frame: Annotated[Text, _option("A frame from 0, a range, or all.", "N|A:B|all")] = None,
    channel: Annotated[Text, _option("A channel from 0, a range, or all.", "N|A:B|all")] = None,
    levels: Annotated[Text, _option("A count, or values such as 0,auto.", "N|V,V")] = None,
    names: Annotated[Text, _option("The phases' names, from the lowest up.", "A,B")] = None,
    method: Annotated[Text, _option("level_set, phase_field or tv_sharpen.", "KEY")] = None,
    start: Start = None,
    noise: Noise = None,
    noise_map: NoiseMap = None,
    mask: Mask = None,
    support: Support = None,
    truth: Annotated[Text, _option("A true field, to score the result.", "FILE")] = None,
    labels: Annotated[Text, _option("Labels to refine; their ids are kept.", "FILE")] = None,
    background: Annotated[int | None, _option("The labels' background, if not 0.", "N")] = None,
    split: Annotated[bool, _option("Divide touching objects.", None, "--split")] = False,
    region: Annotated[
        Text, _option("Where to measure: a mask, or the sample's outline.", "FILE|sample")
    ] = None,
    changes: Set = None,
    objects: Annotated[bool, _option("Also list objects and pores.", None, "--objects")] = False,
    mesh: Annotated[bool, _option("Also write the interfaces as PLY.", None, "--mesh")] = False,
    nifti: Annotated[bool, _option("Also write the result as NIfTI.", None, "--nifti")] = False,
    zoom: Annotated[int | None, _option("Also write labels so many times finer.", "N")] = None,
    tiled: Annotated[bool, _option("Work in tiles, to OME-Zarr.", None, "--tiled")] = False,
    tile: Annotated[Text, _option("The size of a tile without its overlap.", "Z,Y,X")] = None,
    workers: Annotated[int | None, _option("Tiles at a time on this machine.", "N")] = None,
    scheduler: Annotated[Text, _option("Run the tiles on this dask cluster.", "ADDRESS")] = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Sharpen a smooth field, and judge the result."""
    _run("refine", **locals())


@app.command()
def reconstruct(
    data: Annotated[str, typer.Argument(help="An image or a scan.")],
    out: Annotated[Path, _option("The smooth field, as .ome.tif, .nii.gz or .npy.", "FILE")],
    settings: SettingsFile = None,
    physics: Physics = None,
    psf: Psf = None,
    sigma: Sigma = None,
    angles: Angles = None,
    attach: Attach = None,
    views: Views = None,
    binning: Binning = None,
    view_step: ViewStep = None,
    spacing: Spacing = None,
    unit: Unit = None,
    frame: Frame = None,
    channel: Channel = None,
    start: Start = None,
    noise: Noise = None,
    noise_map: NoiseMap = None,
    mask: Mask = None,
    support: Support = None,
    changes: Set = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a smooth field from a measurement."""
    _run("reconstruct", **locals())


@app.command()
def perturb(
    segmentation: Annotated[str, typer.Argument(help="Labels, or a probability map.")],
    out: Annotated[Path, _option("The perturbed map, as .ome.tif, .nii.gz or .npy.", "FILE")],
    basis: Annotated[Text, _option("chebyshev, legendre or hermite.", "NAME")] = None,
    order: Annotated[int | None, _option("Polynomials per axis.", "N")] = None,
    seed: Annotated[int | None, _option("The same seed gives the same errors.", "N")] = None,
    strength: Annotated[float | None, _option("How far the field dims, 0 to 3.", "X")] = None,
    locality: Annotated[float | None, _option("0 loses branches, 1 cuts gaps.", "X")] = None,
    noise: Annotated[float | None, _option("Roughens and grows edges, 0 to 1.", "X")] = None,
    blobs: Annotated[float | None, _option("False blobs, 0 to 1.", "X")] = None,
    labels: Annotated[
        bool, typer.Option("--labels", help="Write labels with their ids, and no probabilities.")
    ] = False,
    background: Annotated[int | None, _option("The background's label, if not 0.", "N")] = None,
    frame: Frame = None,
    channel: Channel = None,
    overwrite: Overwrite = False,
) -> None:
    """Break a segmentation with a polynomial field."""
    _run("perturb", **locals())


@app.command()
def train(
    labels: Annotated[list[str], typer.Argument(help="Clean labels; 0 is background.")],
    out: Annotated[Path, _option("The weights, as .safetensors.", "FILE")],
    steps: Annotated[int | None, _option("Batches to learn from.", "N")] = None,
    start: Annotated[Text, _option("shipped (weights) or scratch.", "NAME")] = None,
    held_out: Annotated[float | None, _option("The share kept for validation.", "X")] = None,
    learning_rate: Annotated[float | None, _option("The largest step size.", "X")] = None,
    seed: Annotated[int | None, _option("The same seed gives the same training.", "N")] = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Train a repair network. Ctrl-C keeps the best so far."""
    _run("train", **locals())


@app.command()
def repair(
    probability: Annotated[str, typer.Argument(help="A probability map, labels, or a saved run.")],
    out: Annotated[Path, _option("The repaired map, as .ome.tif, .nii.gz or .npy.", "FILE")],
    weights: Annotated[Path | None, _option("Your own weights; else the shipped.", "FILE")] = None,
    image: Annotated[Text, _option("The image that was segmented.", "FILE")] = None,
    run: Annotated[
        Path | None, _option("A saved run, whose data weigh each change.", "DIR")
    ] = None,
    background: Annotated[int | None, _option("The background's label, if not 0.", "N")] = None,
    confidence: Annotated[float, _option("Make the changes above this, 0 to 1.", "X")] = 0.5,
    changes: Annotated[Path | None, _option("List every change, as .csv.", "FILE")] = None,
    classes: Annotated[
        bool, typer.Option("--classes", help="Repair every channel as a class.")
    ] = False,
    keep_clean: Annotated[
        bool, typer.Option(help="Change what the input is sure of only on evidence.")
    ] = True,
    frame: Frame = None,
    channel: Channel = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Repair the topology of a segmentation."""
    _run("repair", **locals())


@app.command()
def demo(
    out: Annotated[Path | None, _option("Run without a window, and save here.", "DIR")] = None,
    sample: Annotated[str, _option("nuclei, grey, blur2d, ct, or another.", "KEY")] = "nuclei",
    overwrite: Overwrite = False,
) -> None:
    """Open napari on a sample, or run it without a window."""
    _run("demo", **locals())


def _run(command: str, /, **arguments: Any) -> None:
    from napari_edgerefine.commands import run_command

    raise typer.Exit(run_command(command, arguments))
