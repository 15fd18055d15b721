"""Generation with vLLM. It draws from ln q, unless the draws need a sampler and the library does."""

import itertools
import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import vllm

from ... import Decoder
from ...vllm._metrics import take_tables
from ..errors import EvalError
from ..experiment import Experiment
from .base import Codec, Draft
from .measures import record_means


class VllmEngine:
    def __init__(self, experiment: Experiment, codec: Codec) -> None:
        # The user is both the operator and the client here, so no cap is wanted.
        os.environ.setdefault("COMPOSIMPLEX_VLLM_MAX_WORK", str(2**62))
        os.environ["COMPOSIMPLEX_VLLM_VOCAB"] = str(codec.vocab)
        # A worker inherits Python's path, which has the experiment's folder by now.
        named = (f"{name}={each}" for name, each in experiment.custom_regularizers.items())
        os.environ["COMPOSIMPLEX_VLLM_REGULARIZERS"] = ",".join(named)
        options: dict[str, Any] = {
            "model": experiment.model_name,
            "dtype": experiment.dtype,
            **experiment.vllm.model_dump(exclude={"batch_size"}, exclude_none=True),
        }
        try:
            arguments = vllm.EngineArgs(**options)
        except TypeError as error:
            raise EvalError(f"vllm: {error}") from error
        # A vLLM with no legacy runner has no such attribute.
        uses_v2 = getattr(arguments.create_engine_config(), "use_v2_model_runner", True)
        prefix = "" if uses_v2 else "Legacy"
        self._llm = vllm.LLM(
            **options,
            logits_processors=[f"libcomposimplex.vllm:{prefix}DecoderProcessor"],
            worker_extension_cls="libcomposimplex.vllm._comparison.ComparisonExtension",
        )
        self._codec = codec
        self._names = map(str, itertools.count())

    def generate(self, decoder: Decoder, drafts: Sequence[Draft]) -> Iterator[int]:
        engine = self._llm.llm_engine
        config = json.dumps({**decoder.config, "backend": "auto", "threads": 0})
        live = {next(self._names): index for index in range(len(drafts))}
        for name, index in live.items():
            prompt = vllm.TokensPrompt(prompt_token_ids=list(drafts[index].prompt))
            engine.add_request(name, prompt, self._parameters(config, name, drafts[index]))

        steps: dict[str, dict[int, Any]] = defaultdict(dict)
        elapsed = 0.0
        while live:
            started = time.perf_counter()
            outputs = [output for output in engine.step() if output.request_id in live]
            seconds = time.perf_counter() - started
            elapsed += seconds
            for index in live.values():
                drafts[index].engine_seconds += seconds / len(live)
            ended = [
                output.request_id
                for output in outputs
                if not self._follow(drafts[live[output.request_id]], output)
            ]
            if ended:
                engine.abort_request(ended)
                self._collect_metrics(steps)
            for name in ended:
                draft = drafts[live[name]]
                draft.latency_seconds = elapsed
                record_means(draft, _sums(steps.pop(name, {}), len(draft.tokens)))
                yield live.pop(name)

    def _parameters(self, config: str, name: str, draft: Draft) -> Any:
        options: dict[str, Any] = {"composimplex": config, "composimplex_metrics": name}
        if draft.draws == "spread":
            options["composimplex_spread"] = [draft.member, draft.group_size]
        return vllm.SamplingParams(
            seed=draft.seed,
            max_tokens=draft.max_tokens,
            stop_token_ids=sorted(self._codec.end_tokens),
            detokenize=False,
            extra_args=options,
        )

    def _follow(self, draft: Draft, output: Any) -> bool:
        """Adds the output's new tokens, and says whether the draft goes on."""
        new = output.outputs[0].token_ids[len(draft.tokens) :]
        return all(self._codec.extend(draft, token) for token in new) and not output.finished

    def _collect_metrics(self, steps: dict[str, dict[int, Any]]) -> None:
        for name, table in take_tables(self._llm).items():
            steps[name].update((n, row) for n, row in enumerate(table) if not math.isnan(row[0]))


def _sums(steps: dict[int, Any], length: int) -> Any:
    if length == 0 or any(step not in steps for step in range(length)):
        raise EvalError("a row of logits could not be solved; vLLM's log gives the reason")
    return np.sum([steps[step] for step in range(length)], axis=0)
