"""A comparison as a picture: a panel of bars for each column, on one scale."""

import textwrap
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from .._plot_text import drawable
from .comparison import Comparison

_CAPTIONS = {
    "entropy": "entropy",
    "effective_choices": "effective choices",
    "topm_coverage": "top-8 coverage",
}
_PANEL_INCHES = 2.1
_TITLE_CHARACTERS_A_PANEL = 22


def check_destination(path: Path) -> None:
    formats = FigureCanvasBase.get_supported_filetypes()
    if path.suffix[1:].lower() not in formats:
        raise ValueError(f"--plot must end in one of .{', .'.join(formats)}, but is {path}")
    if not path.parent.is_dir():
        raise ValueError(f"--plot is in {path.parent}, which is not a folder")


@matplotlib.rc_context({"font.size": 9})
def draw(comparison: Comparison, model: str, prompt: str) -> Figure:
    rows, columns = comparison.probabilities.shape
    figure = Figure((1 + _PANEL_INCHES * columns, 1.7 + 0.23 * rows), layout="constrained")
    panels = figure.subplots(1, columns, sharex=True, sharey=True, squeeze=False)[0]
    for column, panel in enumerate(panels):
        _draw_column(panel, comparison, column)
    panels[0].set_yticks(range(rows), [drawable(token) for token in comparison.tokens])
    panels[0].set_ylim(rows - 0.5, -0.5)
    # The longest bar needs room for its number.
    panels[0].set_xlim(0, 1.35 * comparison.probabilities.max())
    room = _TITLE_CHARACTERS_A_PANEL * columns
    ending = prompt if len(prompt) <= room else "…" + prompt[-room:]
    figure.suptitle(drawable(f"Next-token probability under {model}\n{ending!r}"), size=11)
    return figure


def _draw_column(panel: Axes, comparison: Comparison, column: int) -> None:
    values = comparison.probabilities[:, column]
    bars = panel.barh(range(len(values)), values, color=f"C{column - 1}" if column else "gray")
    bars[-1].set_alpha(0.45)
    texts = ["" if v == 0 else f"{v:.1%}" if v >= 0.001 else "<0.1%" for v in values]
    panel.bar_label(bars, texts, padding=2, size=8)
    title = textwrap.fill(comparison.labels[column], _TITLE_CHARACTERS_A_PANEL, max_lines=4)
    panel.set_title(drawable(title), loc="left", size=10, weight="bold")
    metrics = (
        f"{text} {comparison.metrics[name][column]:z.2f}" for name, text in _CAPTIONS.items()
    )
    panel.set_xlabel("\n".join(metrics), loc="left")
    panel.set_xticks([])
    panel.tick_params(left=False)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
