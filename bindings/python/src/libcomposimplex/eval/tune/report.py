"""Writes what the search found: a table, the configs, and a plot."""

import json
from dataclasses import dataclass
from pathlib import Path

from ..markdown import Quote, for_markdown, for_terminal, markdown_table
from ..plots import legend_label, panels, save, style
from ..statistics import CONFIDENCE, MIN_PROBLEMS
from .grid import PLAIN_TEMPERATURES, Config
from .search import DRAWS, Choice, Findings

SUMMARY_VERSION = 1
_RATES = ("pass_at_1", *(f"pass_at_k_{draws}" for draws in DRAWS))


@dataclass(frozen=True)
class Study:
    title: str
    samples: int
    halves: tuple[int, int]
    """How many problems it chose on, and how many it held out."""
    configs: list[Config]
    own: dict[str, int]
    """The experiment's decoders, by their place among the configs."""
    findings: Findings
    caveats: list[str]

    def tuned(self, draws: str) -> Config:
        """The winning config. For spread draws, the plain chooser replaces Gumbel noise."""
        config = self.configs[self.findings.choices[draws].tuned]
        if draws == "spread" and config.get("chooser") == {"type": "gumbel"}:
            config = {**config, "chooser": {"type": "multinomial"}}
        return config

    def file(self, draws: str) -> str:
        """The winning config as JSON that the library loads, and so without `second_row`."""
        return json.dumps({key: it for key, it in self.tuned(draws).items() if key != "second_row"})


def write_report(study: Study, folder: Path) -> str:
    files = {
        "report.md": f"{_text(study, for_markdown)}\n\n![pass@1 against pass@K](pass_at_k.png)",
        "summary.json": json.dumps(_summary(study), indent=2),
        **{f"{draws}.json": study.file(draws) for draws in DRAWS},
    }
    for name, content in files.items():
        (folder / name).write_text(content + "\n", encoding="utf-8")
    _plot(study, folder / "pass_at_k.png")
    return _text(study, for_terminal)


def _text(study: Study, quote: Quote) -> str:
    paragraphs = [
        f"# {quote(study.title)}",
        (
            f"Tried {len(study.configs)} decoders on {study.halves[0]} problems. "
            f"These figures are from the other {study.halves[1]}."
        ),
        _table(study, quote),
        *(_advice(study, draws, choice) for draws, choice in study.findings.choices.items()),
        " ".join(study.caveats),
    ]
    return "\n\n".join(paragraphs)


def _temperature(index: int) -> str:
    return f"temperature {PLAIN_TEMPERATURES[index]:g}"


def _table(study: Study, quote: Quote) -> str:
    choices = study.findings.choices
    rows = [
        *((quote(name), at) for name, at in study.own.items()),
        *{_temperature(choice.plain): choice.plain for choice in choices.values()}.items(),
        *((f"tuned for {draws} draws", choice.tuned) for draws, choice in choices.items()),
    ]
    heading = ["", "pass@1 (%)", *(f"pass@{study.samples}, {draws} (%)" for draws in DRAWS)]
    rates = study.findings.rates
    return markdown_table(
        [heading, *([name, *(f"{100 * rate:.1f}" for rate in rates[at])] for name, at in rows)]
    )


def _advice(study: Study, draws: str, choice: Choice) -> str:
    if choice.tuned == choice.plain:
        verdict = "Nothing that was tried beat plain temperature."
    else:
        verdict = (
            f"Against {_temperature(choice.plain)}, the best plain one, its pass@{study.samples} "
            f"is {100 * choice.gain:+z.1f} points"
        )
        if choice.interval is None:
            verdict += f". An interval would need {MIN_PROBLEMS} held-out problems."
        else:
            low, high = choice.interval
            verdict += f" ({CONFIDENCE:.0%} interval {100 * low:+z.1f} to {100 * high:+z.1f})."
            if low <= 0:
                verdict += " So plain temperature may do as well."
    return f"For {draws} draws:\n\n    {json.dumps(study.tuned(draws))}\n\n{verdict}"


def _summary(study: Study) -> dict[str, object]:
    findings = study.findings
    return {
        "format": "composimplex-tune-summary",
        "version": SUMMARY_VERSION,
        "samples": study.samples,
        "problems": dict(zip(("choosing", "held_out"), study.halves, strict=True)),
        "search_seconds": findings.seconds,
        "own": study.own,
        "choices": {draws: vars(choice) for draws, choice in findings.choices.items()},
        "decoders": [
            {"config": config, **dict(zip(_RATES, rates, strict=True))}
            for config, rates in zip(study.configs, findings.rates.tolist(), strict=True)
        ],
    }


def _plot(study: Study, path: Path) -> None:
    figure, axes = panels(len(DRAWS))
    x, *columns = 100 * study.findings.rates.T
    plain = slice(len(PLAIN_TEMPERATURES))
    for panel, y, (draws, choice) in zip(axes, columns, study.findings.choices.items()):
        panel.plot(x, y, ".", color="0.7", markersize=4, label="tried")
        panel.plot(x[plain], y[plain], color="black", linewidth=1, label="plain temperature")
        for at in range(0, len(PLAIN_TEMPERATURES), 5):
            label = f"{PLAIN_TEMPERATURES[at]:g}"
            panel.annotate(label, (x[at], y[at]), (-4, -11), textcoords="offset points", size=8)
        for index, (name, at) in enumerate(study.own.items()):
            panel.plot(x[at], y[at], linestyle="", label=legend_label(name), **style(index))
        panel.plot(x[choice.tuned], y[choice.tuned], "*", color="red", markersize=11, label="tuned")
        panel.set(title=f"{draws.capitalize()} draws", xlabel="pass@1 (%)")
        panel.sharey(axes[0])
    axes[0].set_ylabel(f"pass@{study.samples} (%)")
    save(figure, path)
