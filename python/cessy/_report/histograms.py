"""What is histogrammed of each table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import hist
import mplhep
import numpy as np
from hist.axis import Integer, Regular
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    """A spectrum, or with two axes an occupancy map."""

    title: str
    table: str
    columns: str
    axes: list[Any]
    values: Callable[..., list[Any]] = lambda *columns: list(columns)
    """From the columns to a value for each axis."""


def _bits(det_id: Any, lowest: int, width: int) -> Any:
    return (det_id >> lowest & (1 << width) - 1).astype(np.int32)


def _log(low: float, high: float, label: str) -> Regular:
    return Regular(60, low, high, transform=hist.axis.transform.log, label=label)


def _ecal_barrel(det_id: Any) -> list[Any]:
    det_id = det_id[_bits(det_id, 25, 3) == 1]
    return [_bits(det_id, 0, 9), _bits(det_id, 9, 7) * (2 * _bits(det_id, 16, 1) - 1)]


def _ecal_endcaps(det_id: Any) -> list[Any]:
    det_id = det_id[_bits(det_id, 25, 3) == 2]
    return [_bits(det_id, 7, 7) * (2 * _bits(det_id, 14, 1) - 1), _bits(det_id, 0, 7)]


def _hgcal_layers(det_id: Any) -> list[Any]:
    section = _bits(det_id, 28, 4) - 8
    return [np.where(section == 2, _bits(det_id, 17, 5), _bits(det_id, 20, 5)), section]


_AZIMUTH = Regular(128, -180, 180, label="azimuth [degrees]")
PLOTS = [
    Plot(
        "Pixel hits",
        "pixel_rechits",
        "z iphi",
        [Regular(120, -60, 60, label="z [cm]"), _AZIMUTH],
        lambda z, iphi: [z, iphi * (180 / 32768)],
    ),
    Plot(
        "Pixel hits by layer",
        "pixel_rechits",
        "z r",
        [Regular(240, -60, 60, label="z [cm]"), Regular(90, 0, 18, label="r [cm]")],
    ),
    Plot(
        "Strip clusters",
        "strip_clusters",
        "det_id first_strip",
        [
            Regular(96, 0, 768, label="first strip"),
            Integer(3, 7, label="3 TIB, 4 TID, 5 TOB, 6 TEC"),
        ],
        lambda det_id, strip: [strip, _bits(det_id, 25, 3)],
    ),
    Plot(
        "ECAL barrel hits",
        "ecal_rechits",
        "det_id",
        [Integer(1, 361, label="iphi"), Integer(-85, 86, label="ieta")],
        _ecal_barrel,
    ),
    Plot(
        "ECAL endcap hits",
        "ecal_rechits",
        "det_id",
        [Integer(-100, 101, label="ix, with the sign of z"), Integer(1, 101, label="iy")],
        _ecal_endcaps,
    ),
    Plot(
        "HGCal hits",
        "hgcal_rechits",
        "det_id",
        [Integer(1, 32, label="layer"), Integer(0, 3, label="0 CE-E, 1 CE-H, 2 scintillator")],
        _hgcal_layers,
    ),
    Plot("Pixel cluster charge", "pixel_rechits", "charge", [_log(1e3, 1e6, "charge [electrons]")]),
    Plot(
        "Pixel cluster size",
        "pixel_rechits",
        "size_y",
        [Regular(30, 0.5, 30.5, label="length along the columns [pixels]")],
        lambda size: [np.abs(size) / 8],
    ),
    Plot("Track momentum", "pixel_tracks", "pt", [_log(0.2, 100, r"$p_T$ [GeV]")]),
    Plot("Vertex position", "pixel_vertices", "z", [Regular(40, -20, 20, label="z [cm]")]),
    Plot(
        "Strip cluster charge",
        "strip_clusters",
        "charge",
        [Regular(75, 0, 1500, label="charge [ADC]")],
    ),
    Plot("Strip cluster size", "strip_clusters", "size", [Integer(1, 31, label="strips")]),
    Plot("ECAL hit energy", "ecal_rechits", "energy", [_log(1e-2, 1e3, "energy [GeV]")]),
    Plot("HGCal hit energy", "hgcal_rechits", "energy", [_log(1e-3, 1e2, "energy [GeV]")]),
]


class Histogram:
    """A plot that is being filled."""

    def __init__(self, plot: Plot) -> None:
        self.plot = plot
        self.counts: Any = hist.Hist(*plot.axes)

    def fill(self, rows: Any) -> None:
        columns = [rows[name].to_numpy() for name in self.plot.columns.split()]
        self.counts.fill(*self.plot.values(*columns))

    def draw(self) -> Figure:
        figure = Figure(figsize=(5.4, 3.9), layout="constrained")
        axes = figure.subplots()
        if self.counts.ndim == 1:
            mplhep.histplot(
                self.counts, ax=axes, w2method="sqrt", yerr=False, flow="none", histtype="fill"
            )
            is_log = getattr(self.counts.axes[0], "transform", None) is not None
            axes.set(xscale="log" if is_log else "linear", yscale="log", ylabel="entries")
            axes.set_xlim(self.counts.axes[0].edges[[0, -1]])
        else:
            # Whole numbers belong in the middle of their bins.
            edges = [axis.edges - 0.5 * isinstance(axis, Integer) for axis in self.counts.axes]
            mesh = axes.pcolormesh(*edges, self.counts.values().T, norm=LogNorm(vmin=1))
            figure.colorbar(mesh, label="entries")
            axes.set(xlabel=self.counts.axes[0].label, ylabel=self.counts.axes[1].label)
            axes.locator_params(integer=True)
        outside = int(self.counts.sum(flow=True) - self.counts.sum())
        axes.set_title(self.plot.title + (f" ({outside:,} out of range)" if outside else ""))
        return figure
