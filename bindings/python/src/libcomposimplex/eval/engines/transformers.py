"""Generation with Transformers. The library draws each token."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from ... import METRICS, Decoder, run
from ..experiment import Experiment
from .base import Codec, Draft
from .batch import Batch
from .cache import speed_up_attention


def load_model(experiment: Experiment, codec: Codec) -> Any:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    device = torch.device(experiment.transformers.device or accelerator or "cpu")
    # Most CPUs are slow in half precision, so there it has to be asked for.
    dtype = "float32" if experiment.dtype == "auto" and device.type == "cpu" else experiment.dtype
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(
        experiment.model_name, dtype=dtype, **codec.source
    )
    model.to(device).eval()
    speed_up_attention(model)
    return model


class TransformersEngine:
    def __init__(self, model: Any, codec: Codec) -> None:
        self._model = model
        self._codec = codec

    def generate(self, decoder: Decoder, drafts: Sequence[Draft]) -> Iterator[int]:
        penalised = decoder.needs(self._codec.vocab).history > 0
        sums = np.zeros((len(drafts), len(METRICS)))
        live = list(range(len(drafts)))
        elapsed, started = 0.0, time.perf_counter()
        batch = Batch(self._model, [draft.prompt for draft in drafts])
        while True:
            rows = [drafts[index] for index in live]
            logits = batch.logits()
            results = run(
                decoder,
                logits,
                vocab=min(self._codec.vocab, logits.shape[1]),
                history=[[*row.prompt, *row.tokens] for row in rows] if penalised else None,
                seed=[row.seed for row in rows],
                step=len(rows[0].tokens),
                token=True,
                metrics=True,
            )
            sums[live] += np.column_stack(list(results.metrics.values()))
            going = list(map(self._codec.extend, rows, results.token.tolist()))
            seconds = time.perf_counter() - started
            elapsed += seconds
            for index, row, goes_on in zip(live, rows, going, strict=True):
                row.engine_seconds += seconds / len(rows)
                if not goes_on:
                    row.latency_seconds = elapsed
                    means = (sums[index] / len(row.tokens)).tolist()
                    row.distribution = dict(zip(METRICS, means, strict=True))
                    yield index
            if not any(going):
                return
            # The clock starts again here, to leave out what the caller does with a completion.
            started = time.perf_counter()
            kept = [row for row, goes_on in enumerate(going) if goes_on]
            live = [live[row] for row in kept]
            batch.advance(kept, [drafts[index].tokens[-1] for index in live])
