"""Adds the grades and the semantic diversities that the results file lacks."""

from typing import Any

import numpy as np
from tqdm import tqdm

from .metrics import DIVERSITY
from .plan import Plan
from .results import Diversity, Grade, Results, ResultsFile
from .statistics import mean_cosine_distance
from .tasks.base import Problem
from .tasks.text import split_thinking

# The paper's own package embeds this many tokens of a text. The default model would stop at 256.
_EMBEDDED_TOKENS = 512


def finished_problems(plan: Plan, results: Results) -> list[Problem]:
    """The problems for which every decoder has all of its completions.

    If they cannot be graded now, for want of the task file, they must have their grades too.
    """
    stored = results.grades if plan.task_fault else results.completions
    return [
        problem
        for problem in plan.problems
        if all(key in stored for entrant in plan.entrants for key in plan.keys(entrant, problem))
    ]


def grade(plan: Plan, file: ResultsFile) -> None:
    results, grader = file.results, plan.task.grader
    missing = [
        (problem, results.completions[key])
        for problem in finished_problems(plan, results)
        for entrant in plan.entrants
        for key in plan.keys(entrant, problem)
        if key not in results.grades or results.grades[key].grader != grader
    ]
    verdicts = plan.task.grade_all(
        (problem, split_thinking(completion.text)[1]) for problem, completion in missing
    )
    progress = tqdm(missing, desc="Grading", unit="sample", disable=not missing)
    for (_, completion), verdict in zip(progress, verdicts, strict=True):
        sample = completion.model_dump(include={"decoder", "problem", "sample"})
        file.append(Grade(**sample, grader=grader, **vars(verdict)))


def _wants_diversity(plan: Plan) -> bool:
    return any(metric.key == DIVERSITY for metric in plan.metrics)


def _embedder(plan: Plan, device: str | None) -> Any:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(plan.experiment.evaluation.semantic_embedding_model, device=device)
    model.max_seq_length = min(_EMBEDDED_TOKENS, model.config.max_position_embeddings)
    return model


def check_embedder(plan: Plan) -> None:
    """Loads the embedding model, so that any failure comes before the generating."""
    if _wants_diversity(plan):
        _embedder(plan, "cpu")


def measure_diversity(plan: Plan, file: ResultsFile) -> None:
    results, samples = file.results, plan.experiment.run.num_samples
    name = plan.experiment.evaluation.semantic_embedding_model
    stored = {
        key
        for key, record in results.diversities.items()
        if (record.samples, record.model) == (samples, name)
    }
    missing = [
        (entrant, problem)
        for problem in finished_problems(plan, results)
        for entrant in plan.entrants
        if (entrant.name, problem.id) not in stored
    ]
    if not missing or not _wants_diversity(plan):
        return
    # vLLM holds on to nearly all of the accelerator's memory.
    model = _embedder(
        plan, "cpu" if plan.backend == "vllm" else plan.experiment.transformers.device
    )
    for entrant, problem in tqdm(missing, desc="Embedding", unit="problem"):
        texts = [results.completions[key].text for key in plan.keys(entrant, problem)]
        reasoning = [split_thinking(text)[0] or text for text in texts]
        vectors = np.asarray(model.encode(reasoning, show_progress_bar=False), dtype=np.float64)
        value = mean_cosine_distance(vectors)
        file.append(
            Diversity(
                decoder=entrant.name, problem=problem.id, samples=samples, model=name, value=value
            )
        )
