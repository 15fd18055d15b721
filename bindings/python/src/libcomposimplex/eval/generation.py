"""Generates the completions that the results file lacks."""

import time
from typing import TYPE_CHECKING

from tqdm import tqdm

from .decoders import Entrant
from .engines.base import Codec, Draft, Engine
from .experiment import SecondRow
from .plan import Plan, completion_seed
from .results import Completion, Key, ResultsFile
from .scoring import check_embedder

if TYPE_CHECKING:
    from .engines.second_rows import SecondRows


def generate(plan: Plan, file: ResultsFile, deadline: float) -> None:
    """Stops after the first batch that ends past `deadline`, a time of `time.monotonic`."""
    batches = _missing_batches(plan, file)
    if not batches:
        return
    check_embedder(plan)
    codec = Codec(plan.experiment, plan.experiment.engine_options(plan.backend))
    prompts = {problem.id: codec.encode_problem(problem) for problem in plan.problems}
    problems = {problem.id: problem for problem in plan.problems}
    waiting = {keys[0][0] for keys in batches}
    sources = [each.second_row for each in plan.entrants if each.name in waiting]
    engine, second_rows = _start_engine(plan, codec, list(filter(None, sources)))
    entrants = {entrant.name: entrant for entrant in plan.entrants}
    total = len(plan.entrants) * len(plan.problems) * plan.experiment.run.num_samples
    done = total - sum(key not in file.results.completions for keys in batches for key in keys)
    with tqdm(desc="Generating", total=total, initial=done, unit="sample", smoothing=0) as progress:
        for keys in batches:
            entrant = entrants[keys[0][0]]
            drafts = [_draft(plan, entrant, codec, prompts[key[1]], key) for key in keys]
            if second_rows and (source := entrant.second_row):
                for draft, (_, id, _) in zip(drafts, keys, strict=True):
                    draft.second = second_rows.second(source, problems[id])
                    draft.max_tokens = second_rows.room(source, problems[id], draft.max_tokens)
            for index in engine.generate(entrant.decoder, drafts):
                if keys[index] not in file.results.completions:
                    file.append(_record(keys[index], drafts[index], codec))
                    progress.update()
            if time.monotonic() >= deadline:
                return


def _missing_batches(plan: Plan, file: ResultsFile) -> list[list[Key]]:
    """The completions that are still to be generated, in batches.

    A batch has one decoder, so that its time can be charged to that decoder. The decoders take
    turns, so that a run that is cut short still compares them all.
    """
    samples = plan.experiment.run.num_samples
    size = plan.experiment.engine_options(plan.backend).batch_size
    # Under vLLM `batch_size` counts prompts, as it does in the paper's own package.
    if plan.backend == "vllm":
        size *= samples
    if any(entrant.draws == "distinct" for entrant in plan.entrants):
        size = max(1, size // samples) * samples
    queues = [
        [key for problem in plan.problems for key in plan.keys(entrant, problem)]
        for entrant in plan.entrants
    ]
    batches = (
        _to_generate(entrant, queue[start : start + size], file)
        for start in range(0, len(queues[0]), size)
        for entrant, queue in zip(plan.entrants, queues, strict=True)
    )
    return [batch for batch in batches if batch]


def _to_generate(entrant: Entrant, keys: list[Key], file: ResultsFile) -> list[Key]:
    """Distinct samples come from one search, so a group that lacks one is generated whole."""
    missing = [key for key in keys if key not in file.results.completions]
    if entrant.draws != "distinct":
        return missing
    unfinished = {problem for _, problem, _ in missing}
    return [key for key in keys if key[1] in unfinished]


def _draft(plan: Plan, entrant: Entrant, codec: Codec, prompt: tuple[int, ...], key: Key) -> Draft:
    _, problem, sample = key
    run = plan.experiment.run
    room = codec.room_after(prompt, entrant.max_new_tokens)
    if entrant.draws == "independent":
        return Draft(prompt, completion_seed(run.seed, problem, sample), room)
    seed = completion_seed(run.seed, problem, 0)
    return Draft(prompt, seed, room, entrant.draws, sample, run.num_samples)


def _start_engine(
    plan: Plan, codec: Codec, sources: list[SecondRow]
) -> tuple[Engine, "SecondRows | None"]:
    if plan.backend == "vllm":
        from .engines.vllm import VllmEngine

        return VllmEngine(plan.experiment, codec), None
    from .engines.second_rows import SecondRows
    from .engines.transformers import TransformersEngine, load_model

    second_rows = SecondRows(plan.experiment, codec, sources, plan.problems)
    model = load_model(plan.experiment, codec)
    second_rows.load(model)
    return TransformersEngine(model, codec), second_rows


def _record(key: Key, draft: Draft, codec: Codec) -> Completion:
    decoder, problem, sample = key
    return Completion(
        decoder=decoder,
        problem=problem,
        sample=sample,
        seed=draft.seed,
        text=codec.text(draft),
        tokens=len(draft.tokens),
        finish=draft.finish,
        latency_seconds=draft.latency_seconds,
        engine_seconds=draft.engine_seconds,
        distribution=draft.distribution,
        against_model=draft.against_model,
        rank=draft.rank,
    )
