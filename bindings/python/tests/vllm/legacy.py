"""The simulated legacy runner, and its sampler. vLLM 0.32 has those, and 0.36 does not."""

from types import SimpleNamespace

import torch
from simulation import CPU, PROMPT, Runner, front_end
from vllm.v1.sample.logits_processor import (
    BUILTIN_LOGITS_PROCESSORS,
    BatchUpdate,
    LogitsProcessors,
)
from vllm.v1.sample.metadata import SamplingMetadata
from vllm.v1.sample.sampler import Sampler

from libcomposimplex.vllm import LegacyDecoderProcessor


class LegacyRunner(Runner):
    penalises_last = True
    most_drafts = 0

    def __init__(self, wrap=lambda tensor: tensor):
        self.wrap, self.rows = wrap, []
        self.processor = LegacyDecoderProcessor(front_end().vllm_config, CPU, False)

    def add(self, sequence):
        pass

    def remove(self, sequence):
        self.rows = [None if row is sequence else row for row in self.rows]

    def apply(self, logits, batch, drafts=None, filled=None):
        """It adds anew each sequence that is not in its row. A prefill looks like any other row."""
        before = dict(enumerate(self.rows))
        added = [
            (index, sequence.params, sequence.prompt, sequence.output)
            for index, sequence in enumerate(batch)
            if before.get(index) is not sequence
        ]
        removed, self.rows = list(range(len(batch), len(self.rows))), list(batch)
        self.processor.update_state(BatchUpdate(len(batch), removed, added, []))
        return self.processor.apply(self.wrap(logits[: len(batch)].clone()))


def vllms_distribution(params, row, prompt=PROMPT, output=(), *, penalises=True):
    """What vLLM's sampler draws from. It is the legacy runner's, since V2's needs Triton."""
    config = SimpleNamespace(scheduler_config=SimpleNamespace(max_num_seqs=1))
    processors = [each(config, CPU, False) for each in BUILTIN_LOGITS_PROCESSORS]
    for processor in processors:
        processor.update_state(BatchUpdate(1, [], [(0, params, prompt, list(output))], []))
    metadata = SamplingMetadata(
        temperature=torch.tensor([float(params.temperature)]),
        all_greedy=params.temperature == 0,
        all_random=params.temperature != 0,
        top_p=torch.tensor([params.top_p]) if params.top_p < 1 else None,
        top_k=torch.tensor([params.top_k]) if 0 < params.top_k < len(row) else None,
        generators={},
        max_num_logprobs=-1,
        no_penalties=not penalises,
        prompt_token_ids=torch.tensor([prompt]),
        frequency_penalties=torch.tensor([float(params.frequency_penalty)]),
        presence_penalties=torch.tensor([float(params.presence_penalty)]),
        repetition_penalties=torch.tensor([float(params.repetition_penalty)]),
        output_token_ids=[list(output)],
        allowed_token_ids_mask=None,
        bad_words_token_ids={},
        logitsprocs=LogitsProcessors(processors),
    )
    sampled = Sampler("processed_logits")(row[None].clone(), metadata)
    if params.temperature == 0:
        return torch.nn.functional.one_hot(
            sampled.sampled_token_ids[0, 0].long(), len(row)
        ).double()
    return sampled.logprobs_tensors.logprobs[0].double().softmax(0)
