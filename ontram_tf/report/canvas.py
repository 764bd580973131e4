"""What all figures share: style, layout and files."""

import math
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ontram_tf.files import atomic

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#000000", "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#d55e00")
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # A user's "$" is no formula.
}


def styled() -> AbstractContextManager[None]:
    """Draw and save inside it."""
    return matplotlib.rc_context(_STYLE)


def panels(count: int, width: float, height: float, per_row: int = 4) -> tuple[Figure, list[Axes]]:
    columns = min(count, per_row)
    rows = math.ceil(count / columns)
    figure = Figure((width * columns + 0.4, height * rows + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def save_figure(figure: Figure, folder: Path, name: str, synthetic: bool) -> Path:
    """Write a PNG and a PDF, and return the PNG."""
    if synthetic:
        figure.suptitle("Synthetic data", x=0.01, ha="left", color="#b00020", size=9)
    with atomic(png := folder / f"{name}.png") as partial:
        figure.savefig(partial, dpi=150)
    figure.set_layout_engine("none")  # Laying out takes longer than drawing.
    with atomic(folder / f"{name}.pdf") as partial:
        figure.savefig(partial, metadata={"CreationDate": None})
    return png
