"""`composimplex tune`: which settings get the most right among K samples?"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from ... import Decoder
from ..decoders import MAX_GROUP, Entrant, make_entrants
from ..engines.base import Codec
from ..errors import EvalError
from ..experiment import Experiment, load_experiment
from ..plan import halves
from ..tasks import TASKS, load_problems, make_task, task_name
from ..tasks.base import Problem, Task
from .answers import Speller
from .grid import Config, grid
from .report import Study, write_report
from .search import Findings, Probabilities, search

_DEFAULT_SAMPLES = 16
# A batch holds a whole row of logits for each token of each spelling.
_MOST_PROBLEMS_A_BATCH = 16
# A best pass@K below this more likely means that the model words its replies another way.
_SUSPICIOUSLY_LOW = 0.01


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("experiment", type=Path, help="a YAML or JSON file, as for eval")
    parser.add_argument(
        "-k",
        "--samples",
        type=int,
        metavar="K",
        help=f"how many samples you will draw (default: run.num_samples, or {_DEFAULT_SAMPLES})",
    )


def run(arguments: argparse.Namespace) -> int:
    # Loading torch and the model is slow, so whatever can be refused is refused first.
    experiment = load_experiment(arguments.experiment)
    samples = _samples(experiment, arguments.samples)
    name = task_name(experiment)
    if not TASKS[name].has_short_answers:
        raise EvalError(f"{name} has no short reference answers to follow; use `composimplex eval`")
    entrants = make_entrants(experiment)
    task = make_task(experiment)
    problems = load_problems(task)[: experiment.run.max_examples]
    if len(problems) < 2:
        raise EvalError("it takes 2 problems or more: one half to choose on, and one to report on")
    folder = experiment.output_dir("transformers") / "tune"
    folder.mkdir(parents=True, exist_ok=True)

    configs = grid(entrants[0].decoder, samples)
    decoders = [Decoder(config) for config in configs]
    own = _add_own(configs, decoders, entrants)
    choosing, held_out = halves(problems)
    findings = _find(task, entrants, decoders, samples, choosing, held_out)
    title, sizes = f"{name}, {experiment.model_name}", (len(choosing), len(held_out))
    study = Study(title, samples, sizes, configs, own, findings, _caveats(task, problems, findings))
    print(write_report(study, folder))
    print(f"\nThe search took {findings.seconds:.1f} s beside the model. The files are in {folder}")
    return 0


def _samples(experiment: Experiment, given: int | None) -> int:
    if given is None:
        stated = "num_samples" in experiment.run.model_fields_set
        given = experiment.run.num_samples if stated else _DEFAULT_SAMPLES
    if not 1 <= given <= MAX_GROUP:
        raise EvalError(f"the number of samples must be from 1 to {MAX_GROUP}, but is {given}")
    return given


def _add_own(
    configs: list[Config], decoders: list[Decoder], entrants: list[Entrant]
) -> dict[str, int]:
    """Appends the experiment's decoders, and returns each one's index by name.

    Decoders that differ only in their `draws` are added once.
    """
    places: dict[str, int] = {}
    for entrant in entrants:
        config = entrant.decoder.config
        if entrant.second_row:
            config["second_row"] = entrant.second_row.model_dump(exclude_none=True)
        if all(configs[at] != config for at in places.values()):
            places[entrant.name] = len(configs)
            configs.append(config)
            decoders.append(entrant.decoder)
    return places


def _find(
    task: Task,
    entrants: list[Entrant],
    decoders: list[Decoder],
    samples: int,
    choosing: list[Problem],
    held_out: list[Problem],
) -> Findings:
    from ..engines.second_rows import SecondRows
    from ..engines.transformers import load_model
    from .rows import Rows

    experiment, every_problem = task.experiment, choosing + held_out
    codec = Codec(experiment, experiment.transformers)
    limit = min(entrant.max_new_tokens for entrant in entrants)
    speller = Speller(task, codec)
    for problem in every_problem:  # Refuses a prompt that is too long, before the slow part.
        codec.encode_problem(problem, task.lead_in)
    sources = {each.decoder: each.second_row for each in entrants if each.second_row}
    second_rows = SecondRows(experiment, codec, [*sources.values()], every_problem, task.lead_in)
    model = load_model(experiment, codec)
    second_rows.load(model)
    size = min(experiment.transformers.batch_size, _MOST_PROBLEMS_A_BATCH)

    def room(problem: Problem) -> int:
        return min([limit, *(second_rows.room(each, problem, limit) for each in sources.values())])

    def batches(problems: list[Problem]) -> Iterator[Probabilities]:
        for start in range(0, len(problems), size):
            batch = problems[start : start + size]
            seconds = {
                decoder: tuple(second_rows.second(source, problem) for problem in batch)
                for decoder, source in sources.items()
            }
            trees = [speller.tree(problem, room(problem)) for problem in batch]
            yield Rows(model, codec.vocab, trees, seconds).probabilities
            progress.update(len(batch))

    with tqdm(desc="Searching", total=len(every_problem), unit="problem") as progress:
        return search(decoders, samples, batches(choosing), batches(held_out))


def _caveats(task: Task, problems: list[Problem], findings: Findings) -> list[str]:
    caveats = [
        (
            "Only the answers' given spellings count, at the start of the reply. "
            "A right reply that is worded another way counts as wrong."
        )
    ]
    if task.lead_in:
        caveats.append(
            f"Each reply is started with `{task.lead_in}`, so these figures are for answering at "
            "once, where `eval` lets the model reason first."
        )
    if any(isinstance(each.reference, list) and len(each.reference) > 1 for each in problems):
        caveats.append("Where two spellings are both likely, spread draws can gain less than this.")
    if findings.rates.max() < _SUSPICIOUSLY_LOW:
        caveats.append(
            "**The model almost never gives those spellings.** Ask for the answer alone, or list "
            "the model's wording under `answer`; and check `stop_sequences` and `max_new_tokens`."
        )
    return caveats
