"""Generation with Transformers. The library draws each token."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from ... import Decoder, Sampler, run
from ..._pairing import give_prompt
from ...transformers._cache import speed_up_attention
from ...transformers._second import Pair
from ..experiment import Experiment
from .base import Codec, Draft, histories
from .distinct import complete_groups
from .measures import COLUMNS, measure, record_means


def load_model(experiment: Experiment, codec: Codec, name: str | None = None, **source: Any) -> Any:
    """The experiment's model, or another on the same device."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    device = torch.device(experiment.transformers.device or accelerator or "cpu")
    # Most CPUs are slow in half precision, so there it has to be asked for.
    dtype = "float32" if experiment.dtype == "auto" and device.type == "cpu" else experiment.dtype
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(
        name or experiment.model_name, dtype=dtype, **codec.source | source
    )
    model.to(device).eval()
    speed_up_attention(model)
    return model


def _sampler(decoder: Decoder, draft: Draft) -> Sampler:
    if draft.draws == "spread":
        sampler = Sampler.spread(decoder, draft.seed, draft.member, draft.group_size)
    else:
        sampler = Sampler(decoder, draft.seed)
    give_prompt(sampler, draft.prompt)
    return sampler


class TransformersEngine:
    def __init__(self, model: Any, codec: Codec) -> None:
        self._model = model
        self._codec = codec

    def generate(self, decoder: Decoder, drafts: Sequence[Draft]) -> Iterator[int]:
        if drafts[0].draws == "distinct":
            complete_groups(self._model, self._codec, decoder, drafts)
            yield from range(len(drafts))
            return
        # A sampler is used only where the draws need one. It counts steps from the prompt's start,
        # and so gives other draws than stored runs have, which count from the prompt's end.
        has_state = drafts[0].draws == "spread" or decoder.needs(self._codec.vocab).sampler
        samplers = [_sampler(decoder, draft) for draft in drafts] if has_state else []
        sums = np.zeros((len(drafts), COLUMNS))
        live = list(range(len(drafts)))
        elapsed, started = 0.0, time.perf_counter()
        prompts, seconds = [each.prompt for each in drafts], [each.second for each in drafts]
        batch = Pair(self._model, prompts, seconds, self._codec.vocab)
        while True:
            rows = [drafts[index] for index in live]
            logits, second = batch.logits()
            log_q = torch.empty_like(logits)
            if samplers:
                drawing = [samplers[index] for index in live]
                results = run(drawing, logits, second=second, out=log_q, advance=True, metrics=True)
            else:
                results = run(
                    decoder,
                    logits,
                    second=second,
                    out=log_q,
                    seed=[row.seed for row in rows],
                    step=len(rows[0].tokens),
                    token=True,
                    metrics=True,
                    **histories(decoder, logits.shape[1], rows),
                )
            going = list(map(self._codec.extend, rows, results.token.tolist()))
            step_seconds = time.perf_counter() - started
            elapsed += step_seconds
            sums[live] += measure(decoder, results, logits, log_q)
            for index, row, goes_on in zip(live, rows, going, strict=True):
                row.engine_seconds += step_seconds / len(rows)
                if not goes_on:
                    row.latency_seconds = elapsed
                    record_means(row, sums[index])
                    yield index
            if not any(going):
                return
            # The clock starts again here, to leave out the measuring and the caller's own work.
            started = time.perf_counter()
            kept = [row for row, goes_on in enumerate(going) if goes_on]
            live = [live[row] for row in kept]
            batch.advance(kept, [drafts[index].tokens[-1] for index in live])
