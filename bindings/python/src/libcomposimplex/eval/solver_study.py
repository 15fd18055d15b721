"""How far mirror ascent ends from the exact optimum, by step size and number of steps.

Run it as `python -m libcomposimplex.eval.solver_study`. It prints a table and draws a plot.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .. import Decoder, run
from .experiment import Experiment
from .plots import panels, save, style

Logits = NDArray[np.float32]

STEP_SIZES = (0.05, 0.1, 0.5)
STEP_COUNTS = (5, 10, 25, 50)
OBJECTIVES = {"KL + coverage": "best_of_k", "KL + diversity": "best_of_k_diversity"}
RECORDED_STEPS = 64
PROMPTS = (
    "Write a short poem about the first frost of the year.",
    "Explain to a child why the sky is blue.",
    "A train covers 180 km in 2.5 hours. Work out its average speed, step by step.",
    "Write a Python function that merges two sorted lists.",
    "Draft an email that asks a landlord to mend a leaking tap.",
    "Compare living in a city with living in a village.",
    "Give me a recipe for lentil soup.",
    "Tell a story about a lighthouse keeper who finds a map.",
)


def record(model_name: str) -> Logits:
    """The logits of every step, as the model answers the prompts under Best-of-K."""
    from .engines.base import Codec, Draft
    from .engines.transformers import TransformersEngine, load_model

    experiment = Experiment.model_validate(
        {"model_name": model_name, "dtype": "float32", "chat_template": {"enabled": True}}
    )
    codec = Codec(experiment, experiment.transformers)
    model = load_model(experiment, codec)
    rows: list[Logits] = []
    model.register_forward_hook(
        lambda _, __, output: rows.append(output.logits[:, -1].cpu().numpy().copy())
    )
    drafts = [Draft(codec.encode(text), seed, RECORDED_STEPS) for seed, text in enumerate(PROMPTS)]
    list(TransformersEngine(model, codec).generate(Decoder("best_of_k"), drafts))
    return np.concatenate(rows)


def mean_distances(logits: Logits, preset: str) -> dict[float, list[float]]:
    """For each step size, the mean L1 distance after each number of steps."""

    def solve(**overrides: object) -> Logits:
        q = logits.copy()
        run(Decoder({"preset": preset, **overrides}), q, overwrite="prob")
        return q

    optimum = solve(solver="exact")
    return {
        lr: [
            float(np.abs(solve(optimizer={"lr": lr, "steps": steps}) - optimum).sum(1).mean())
            for steps in STEP_COUNTS
        ]
        for lr in STEP_SIZES
    }


def study(logits: Logits, plot: Path) -> str:
    lines = ["| Objective | Step size | " + " | ".join(f"{n} steps" for n in STEP_COUNTS) + " |"]
    lines.append("|---|" + "--:|" * (1 + len(STEP_COUNTS)))
    figure, axes = panels(len(OBJECTIVES))
    for panel, (name, preset) in zip(axes, OBJECTIVES.items(), strict=True):
        for index, (lr, distances) in enumerate(mean_distances(logits, preset).items()):
            lines.append(f"| {name} | {lr} | " + " | ".join(f"{d:.2g}" for d in distances) + " |")
            panel.loglog(STEP_COUNTS, distances, label=f"step size {lr}", **style(index))
        panel.set_xticks(STEP_COUNTS, map(str, STEP_COUNTS))
        panel.set_xticks([], minor=True)
        panel.set(title=name, xlabel="Steps of mirror ascent")
        panel.sharey(axes[0])
    axes[0].set_ylabel("Mean L1 distance to the optimum")
    save(figure, plot)
    return "\n".join([f"Mean L1 distance over {len(logits)} rows:", "", *lines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--model", help="a chat model, whose logits are recorded as it writes")
    source.add_argument("--logits", type=Path, help="a .npy file of (rows, vocabulary)")
    parser.add_argument("--plot", type=Path, default=Path("solver_study.png"))
    arguments = parser.parse_args()
    logits = record(arguments.model) if arguments.model else np.load(arguments.logits)
    print(study(np.ascontiguousarray(np.atleast_2d(logits), np.float32), arguments.plot))


if __name__ == "__main__":
    main()
