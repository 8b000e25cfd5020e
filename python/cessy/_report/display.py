"""One event's pixel hits, tracks and vertices."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

COLUMNS = {
    "pixel_rechits": ["x", "y", "z"],
    "pixel_tracks": ["pt", "eta", "phi", "tip", "zip", "charge"],
    "pixel_vertices": ["z"],
}
"""What it needs of each table."""

_GEV_PER_TESLA_CM = 0.00299792458
# Tracks are drawn until they leave the detector, in cm.
_RADIUS, _HALF_LENGTH = 17.0, 52.0


def _helices(tracks: dict[str, Any], field: float) -> tuple[Any, Any, Any]:
    """x, y and z, by track and step."""
    pt, eta, phi, tip, zip_, charge = (tracks[name][:, None] for name in COLUMNS["pixel_tracks"])
    # Positive charges turn clockwise.
    curvature, slope = -charge * _GEV_PER_TESLA_CM * field / pt, np.sinh(eta)
    to_barrel = 2 * np.arcsin(np.minimum(_RADIUS * np.abs(curvature) / 2, 1)) / np.abs(curvature)
    to_end = (_HALF_LENGTH - zip_ * np.sign(slope)) / np.maximum(np.abs(slope), 1e-6)
    path = np.minimum(to_barrel, to_end) * np.linspace(0, 1, 16)
    turned = phi + curvature * path
    x = tip * np.sin(phi) + (np.sin(turned) - np.sin(phi)) / curvature
    y = -tip * np.cos(phi) - (np.cos(turned) - np.cos(phi)) / curvature
    return x, y, zip_ + slope * path


def draw(event: dict[str, dict[str, Any]], field: float) -> Figure:
    """`event` has the columns of those tables that are there."""
    figure = Figure(figsize=(14, 5.2), layout="constrained")
    across, along = figure.subplots(1, 2, width_ratios=[1, 1.8])
    if hits := event.get("pixel_rechits"):
        style: Any = {"s": 1.5, "c": "0.45", "linewidths": 0, "label": f"{len(hits['x']):,} hits"}
        across.scatter(hits["x"], hits["y"], **style)
        along.scatter(hits["z"], np.copysign(np.hypot(hits["x"], hits["y"]), hits["y"]), **style)
    if tracks := event.get("pixel_tracks"):
        order = np.argsort(tracks["pt"])
        x, y, z = (values[order] for values in _helices(tracks, field))
        for axes, views in [(across, [x, y]), (along, [z, np.copysign(np.hypot(x, y), y[:, -1:])])]:
            pt = tracks["pt"][order]
            lines = LineCollection(
                list(np.stack(views, axis=-1)), array=pt, cmap="plasma_r", norm=LogNorm(0.3, 10)
            )
            lines.set_linewidth(list(np.clip(0.35 * pt, 0.25, 1.5)))
            axes.add_collection(lines)
        along.plot([], [], color="tab:orange", label=f"{len(order):,} tracks")
        figure.colorbar(lines, ax=along, label=r"$p_T$ [GeV]", pad=0.01)
    if vertices := event.get("pixel_vertices"):
        z = vertices["z"]
        style = {"s": 14, "c": "cyan", "edgecolors": "black", "linewidths": 0.5, "zorder": 3}
        along.scatter(z, np.zeros_like(z), label=f"{len(z):,} vertices", **style)
    across.set(xlabel="x [cm]", ylabel="y [cm]", xlim=(-18, 18), ylim=(-18, 18), aspect="equal")
    along.set(xlabel="z [cm]", ylabel="r, with the sign of y [cm]", xlim=(-55, 55), ylim=(-18, 18))
    figure.legend(
        *along.get_legend_handles_labels(), loc="outside upper center", ncols=3, markerscale=2
    )
    return figure
