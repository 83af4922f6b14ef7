"""A run as one HTML page that needs no other file."""

import base64
import html
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from napari_edgerefine.arrays import Array
from napari_edgerefine.files.exports.distributions import connectivity_table, distributions
from napari_edgerefine.files.exports.figures import panels_of
from napari_edgerefine.numerals import number
from napari_edgerefine.pipeline import Run
from napari_edgerefine.refinement.report.report import Report

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 0.5em 0 }
td, th { border-bottom: 1px solid #ccc; padding: 0.2em 0.8em; text-align: left }
img { max-width: 100% }
pre { background: #f4f4f4; padding: 1em; overflow-x: auto }
"""
_MOST_SAMPLES = 2**20


def report_page(run: Run) -> str:
    """The report, slices and plots of the start and the candidate, and the settings."""
    outcome = run.outcome
    figures = pictures(run.smooth, outcome.candidate, outcome.labels, outcome.report)
    figures["Distributions"] = distributions(outcome)
    more = connectivity_table(outcome).to_html()
    return page(outcome.report, figures, run.inputs.sources, run.settings.to_json(), more)


def pictures(smooth: Array, candidate: Array, labels: Array, report: Report) -> dict[str, Figure]:
    point, spacing, unit = _busiest_point(labels), report.context.spacing, report.context.unit
    name = "Candidate" if report.accepted else "Candidate (refused)"
    fields = {"Smooth start": smooth, name: candidate}
    return {
        "Slices": _slices(fields, labels, point, spacing, unit),
        "Values": _plots(fields, report.phase_values, point, spacing, unit),
    }


def fit_map(fit: Array) -> Figure:
    """χ per tile, seen along the axis that has the fewest tiles."""
    names = list("zyx"[-fit.ndim :])
    if fit.ndim == 3:
        along = int(np.argmin(fit.shape))
        fit = np.fmax.reduce(fit, along)
        del names[along]
    figure = Figure(figsize=(6, 4), layout="constrained")
    panel = figure.subplots()
    figure.colorbar(panel.imshow(fit, cmap="magma", aspect="auto"), label="largest χ")
    panel.set(ylabel=f"tile along {names[0]}", xlabel=f"tile along {names[1]}")
    panel.locator_params(integer=True, min_n_ticks=1)
    return figure


def page(
    report: Report,
    figures: Mapping[str, Figure],
    sources: Mapping[str, str],
    settings: str,
    more: str = "",
) -> str:
    verdict = "Accepted" if report.accepted else "Refused"
    shown = "".join(
        f'<h2>{title}</h2><img alt="{title}" src="data:image/png;base64,{_encoded(figure)}">\n'
        for title, figure in figures.items()
    )
    rows = "".join(
        f"<tr><th>{html.escape(role)}</th><td>{html.escape(name)}</td></tr>"
        for role, name in sources.items()
    )
    inputs = f"<h2>Inputs</h2><table>{rows}</table>\n" if rows else ""
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f"<title>Edge refinement: {verdict}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>Edge refinement</h1>\n{report.to_html()}{more}\n{shown}{inputs}"
        f"<h2>Settings</h2><pre>{html.escape(settings)}</pre></body></html>\n"
    )


def _slices(
    fields: Mapping[str, Array],
    labels: Array,
    point: tuple[int, ...],
    spacing: tuple[float, ...],
    unit: str | None,
) -> Figure:
    """The fields on one grey scale beside the labels, in planes through `point`."""
    planes = [(0, 1)] if labels.ndim == 2 else [(1, 2), (0, 2)]
    extents = np.multiply(labels.shape, spacing)
    heights = [float(np.clip(extents[row] / extents[column], 0.15, 1.5)) for row, column in planes]
    figure, grid = panels_of(len(fields) + 1, 2.7 * np.array(heights), gap=0.1, right=1.0)
    sample = np.concatenate([_sample(field) for field in fields.values()])
    low, high = np.percentile(sample, (0.01, 99.99))
    grey: dict[str, Any] = {"cmap": "gray", "vmin": low, "vmax": high}
    phases: dict[str, Any] = {"cmap": "viridis", "vmin": 0, "vmax": max(int(labels.max()), 1)}
    names = "zyx"[-labels.ndim :]
    for panels, (row, column) in zip(grid, planes, strict=True):
        cut = tuple(slice(None) if axis in (row, column) else at for axis, at in enumerate(point))
        box = (0, extents[column], extents[row], 0)
        for panel, (title, field) in zip(panels, {**fields, "Phases": labels}.items(), strict=True):
            panel.imshow(field[cut], extent=box, **(phases if field is labels else grey))
            panel.set(title=title if panel in grid[0] else "", xticks=[], yticks=[])
        for label, axis in ((panels[0].set_ylabel, row), (panels[0].set_xlabel, column)):
            label(f"{names[axis]}: {number(extents[axis])} {unit or 'px'}", parse_math=False)
    figure.colorbar(grid[0, 0].images[0], cax=figure.add_axes((0.915, 0.2, 0.012, 0.6)))
    return figure


def _plots(
    fields: Mapping[str, Array],
    phase_values: tuple[float, ...],
    point: tuple[int, ...],
    spacing: tuple[float, ...],
    unit: str | None,
) -> Figure:
    """Histograms, and a profile along x through `point`. Dotted lines are the phase values."""
    figure, [(histogram, profile)] = panels_of(2, [2.2])
    samples = {title: _sample(field) for title, field in fields.items()}
    edges = np.histogram_bin_edges(np.concatenate(list(samples.values())), 100)
    for title, field in fields.items():
        counts = np.histogram(samples[title], edges)[0]
        histogram.stairs(np.log10(1 + counts), edges, label=title)
        profile.plot(np.arange(field.shape[-1]) * spacing[-1], field[point[:-1]])
    for value in phase_values:
        histogram.axvline(value, color="grey", linestyle=":")
        profile.axhline(value, color="grey", linestyle=":")
    histogram.set(title="Histogram", xlabel="value", ylabel="log₁₀ (1 + voxels)")
    histogram.legend(loc="upper center")
    place = ", ".join(f"{a} = {at}" for a, at in zip("zy"[1 - len(point) :], point, strict=False))
    profile.set(title=f"Profile at index {place}", ylabel="value")
    profile.set_xlabel(f"x ({unit or 'px'})", parse_math=False)
    return figure


def _busiest_point(labels: Array) -> tuple[int, ...]:
    """The start of the row along x that crosses the most interfaces."""
    crossings = np.count_nonzero(labels[..., 1:] != labels[..., :-1], axis=-1)
    return (*(int(at) for at in np.unravel_index(crossings.argmax(), crossings.shape)), 0)


def _sample(field: Array) -> Array:
    # An odd stride does not fall in step with the even sizes that images have.
    return field.ravel()[:: (field.size // _MOST_SAMPLES) | 1].astype(float)


def _encoded(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100, metadata={"Software": None})
    return base64.b64encode(picture.getvalue()).decode()
