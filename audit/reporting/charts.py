"""Small charts, each narrow enough for a phone, that a page sets side by side."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from audit.reporting.blocks import Chart

AMERICAN, BRITISH, GREY = "#2563a8", "#c2571a", "#6b7280"
SERIES = (AMERICAN, BRITISH, "#2f855a", "#805ad5", "#b7791f", "#319795", "#b83280", GREY)

_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
    "svg.hashsalt": "dialect-audit",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
}


def as_image(chart: Chart) -> str:
    """A data URL. As an image, the SVG cannot run anything."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure, svg = Figure(figsize=(3.9, 2.6), layout="constrained"), io.BytesIO()
        chart.draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def violins(axes: Any, shares: Mapping[str, Sequence[float]]) -> None:
    """The spread of the American share over pairs, with its mean."""
    for place, values in enumerate(shares.values()):
        if len(set(values)) > 1:
            for body in axes.violinplot([values], [place], widths=0.8, showextrema=False, bw_method=0.15)[
                "bodies"
            ]:
                body.set(facecolor=AMERICAN, alpha=0.45)
        if len(values):
            axes.plot(place, np.mean(values), "o", color="black", markersize=4)
            axes.annotate(
                f"mean {np.mean(values):.0%}", (place, np.mean(values)), (7, -3), textcoords="offset points"
            )
    axes.axhline(0.5, color=GREY, linewidth=0.6, linestyle=":")
    axes.set_xticks(range(len(shares)), [f"{name}\n{len(values):,} pairs" for name, values in shares.items()])
    axes.set_yticks([0, 0.5, 1], ["all BrE", "even", "all AmE"])
    axes.set(xlim=(-0.6, len(shares) - 0.4), ylim=(-0.05, 1.05))


def grouped_bars(axes: Any, groups: Sequence[str], series: Mapping[str, Sequence[float]], label: str) -> None:
    width = 0.8 / len(series)
    for index, (name, values) in enumerate(series.items()):
        places = np.arange(len(groups)) + (index + 0.5) * width - 0.4
        bars = axes.bar(places, values, width, label=name, color=SERIES[index % len(SERIES)])
        axes.bar_label(bars, fmt="{:,.0f}", fontsize=8)
    axes.set_xticks(range(len(groups)), groups)
    axes.set_ylabel(label)
    axes.margins(y=0.12)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderpad=0)
