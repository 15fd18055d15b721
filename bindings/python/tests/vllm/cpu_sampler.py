"""The stages of vLLM 0.36's sampler that need neither Triton nor its compiled operators."""

from types import SimpleNamespace

import numpy as np
import torch
from simulation import CPU, PROMPT
from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch
from vllm.v1.worker.cpu.logits_processors import CPUPenalties
from vllm.v1.worker.cpu.sampler import CPUSamplingStates


@torch.compiler.set_stance("force_eager")
def vllms_distribution(params, row, prompt=PROMPT, output=(), *, penalises=True):
    """What vLLM's sampler draws from."""
    logits, slot = row[None].clone(), torch.zeros(1, dtype=torch.long)
    # vLLM adds these in a compiled operator.
    for token, bias in (params.logit_bias or {}).items():
        logits[0, token] += bias
    if penalises:
        tokens = torch.tensor([[*prompt, *output]], dtype=torch.int32)
        request = SimpleNamespace(
            device=CPU,
            max_num_reqs=1,
            all_token_ids=tokens,
            prompt_len_np=[len(prompt)],
            total_len=[tokens.shape[1]],
        )
        penalties = CPUPenalties(None, request)
        penalties.add_request(0, params)
        batch = SimpleNamespace(expanded_idx_mapping=slot, expanded_local_pos=slot, input_ids=slot)
        logits = penalties.apply(logits, batch)
    if params.temperature == 0:
        return torch.nn.functional.one_hot(logits.argmax(), len(row)).double()
    states, slots = CPUSamplingStates(1, len(row), CPU), (slot, np.zeros(1, np.intp))
    states.add_request(0, params)
    states.apply_temperature(logits, *slots)
    states.apply_min_p(logits, *slots)
    return apply_top_k_top_p_pytorch(logits, *states.get_top_k_top_p(*slots))[0].double().softmax(0)
