"""Generates the completions that the results file lacks."""

import time

from tqdm import tqdm

from .engines.base import Codec, Draft, Engine
from .plan import Plan, completion_seed
from .results import Completion, Key, ResultsFile


def generate(plan: Plan, file: ResultsFile, deadline: float) -> None:
    """Stops after the first batch that ends past `deadline`, a time of `time.monotonic`."""
    batches = _missing_batches(plan, file)
    if not batches:
        return
    codec = Codec(plan.experiment, plan.experiment.engine_options(plan.backend))
    prompts = {problem.id: codec.encode_problem(problem) for problem in plan.problems}
    engine = _start_engine(plan, codec)
    entrants = {entrant.name: entrant for entrant in plan.entrants}
    total = len(plan.entrants) * len(plan.problems) * plan.experiment.run.num_samples
    done = total - sum(map(len, batches))
    with tqdm(desc="Generating", total=total, initial=done, unit="sample", smoothing=0) as progress:
        for keys in batches:
            entrant = entrants[keys[0][0]]
            drafts = [
                Draft(
                    prompts[problem],
                    completion_seed(plan.experiment.run.seed, problem, sample),
                    codec.room_after(prompts[problem], entrant.max_new_tokens),
                )
                for _, problem, sample in keys
            ]
            for index in engine.generate(entrant.decoder, drafts):
                file.append(_record(keys[index], drafts[index], codec))
                progress.update()
            if time.monotonic() >= deadline:
                return


def _missing_batches(plan: Plan, file: ResultsFile) -> list[list[Key]]:
    """A batch has one decoder, so that its time is that decoder's.

    The decoders take turns, so that a run that is cut short still compares them all.
    """
    size = plan.experiment.engine_options(plan.backend).batch_size
    if plan.backend == "vllm":  # There the authors' layout counts prompts.
        size *= plan.experiment.run.num_samples
    queues = [
        [key for problem in plan.problems for key in plan.keys(entrant, problem)]
        for entrant in plan.entrants
    ]
    batches = (
        [key for key in queue[start : start + size] if key not in file.results.completions]
        for start in range(0, len(queues[0]), size)
        for queue in queues
    )
    return [batch for batch in batches if batch]


def _start_engine(plan: Plan, codec: Codec) -> Engine:
    if plan.backend == "vllm":
        from .engines.vllm import VllmEngine

        return VllmEngine(plan.experiment, codec)
    from .engines.transformers import TransformersEngine, load_model

    return TransformersEngine(load_model(plan.experiment, codec), codec)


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
    )
