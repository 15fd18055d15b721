"""The report's plots."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .._plot_text import drawable
from .metrics import distribution_metric, k_values, pass_metrics
from .statistics import CONFIDENCE, Interval
from .summary import Table, estimate, is_against_model

_MARKERS = "osD^vPX"


def panels(columns: int) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=(4.6 * columns, 4), dpi=110, layout="constrained")
    axes = list(figure.subplots(1, columns, squeeze=False).flat)
    for each in axes:
        each.grid(alpha=0.25)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def style(index: int) -> dict[str, Any]:
    return {"color": f"C{index % 10}", "marker": _MARKERS[index % len(_MARKERS)], "markersize": 5}


def legend_label(name: str) -> str:
    """A name as a label. A space keeps Matplotlib from hiding one that starts with `_`."""
    return " " * name.startswith("_") + drawable(name)


def save(figure: Figure, path: Path) -> None:
    """Saves the figure, with the first panel's legend under all the panels."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    columns = min(len(labels), 3 * min(len(figure.axes), 2) - 1)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    figure.savefig(path)


def _bar(axes: Any, x: float, interval: Interval | None, index: int, scale: float = 1) -> None:
    if interval:
        axes.vlines(x, scale * interval[0], scale * interval[1], style(index)["color"], alpha=0.6)


def plot_pass_at_k(table: Table, path: Path) -> None:
    """The unbiased curves, and beside them the paired differences from the baseline."""
    names = list(table)
    has_spread = any(row[0].draws == "spread" for row in table.values())
    ks = k_values(len(table[names[0]][0].completions), has_spread)
    curves = [estimate(pass_metrics(k)[0], table) for k in ks]
    figure, axes = panels(min(len(names), 2))
    for index, name in enumerate(names):
        points = [curve[name] for curve in curves]
        rates = [100 * each.value for each in points]
        axes[0].plot(ks, rates, label=legend_label(name), **style(index))
        if index == 0:
            continue
        # Side by side, so that the bars do not hide each other.
        shifted = [k * 2 ** (0.5 * (index / len(names) - 0.5)) for k in ks]
        gains = [100 * (each.difference or 0) for each in points]
        axes[1].plot(shifted, gains, linestyle="", **style(index))
        for k, each in zip(shifted, points, strict=True):
            _bar(axes[1], k, each.difference_interval, index, scale=100)
    axes[0].set_ylabel("pass@k (%)")
    if len(names) > 1:
        axes[1].axhline(0, color="C0", linewidth=1)
        bars = f", {CONFIDENCE:.0%} interval" if curves[0][names[1]].difference_interval else ""
        axes[1].set_ylabel(f"Points above {drawable(names[0])}{bars}")
    for each in axes:
        each.set_xscale("log", base=2)
        each.set_xticks(ks, map(str, ks))
        each.minorticks_off()
        each.set_xlabel("k")
    save(figure, path)


def plot_divergence_utility(table: Table, path: Path) -> None:
    """What each decoder pays in KL from the reference, against each of the two utilities."""
    divergences = estimate(distribution_metric("kl_q_p"), table)
    utilities = {"topm_coverage": "Top-m coverage", "diversity_gap": "Diversity gap"}
    reference = "the model" if is_against_model(table) else "its own support"
    figure, axes = panels(len(utilities))
    for panel, (utility, title) in zip(axes, utilities.items(), strict=True):
        for index, (name, each) in enumerate(estimate(distribution_metric(utility), table).items()):
            x = divergences[name]
            panel.plot(x.value, each.value, linestyle="", label=legend_label(name), **style(index))
            _bar(panel, x.value, each.interval, index)
            if x.interval:
                panel.hlines(each.value, *x.interval, style(index)["color"], alpha=0.6)
        panel.set(xlabel=f"KL from {reference}, nats a token", ylabel=title)
    save(figure, path)
