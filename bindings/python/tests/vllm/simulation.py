"""An engine with no model. Its front end, sampler, stop checks and detokenizer are vLLM's own.

The runners call a processor as vLLM's do, and the scheduler does on purpose what vLLM's does rarely.
"""

import functools
import random
from types import SimpleNamespace
from unittest import mock

import msgspec
import numpy as np
import torch
from vllm import EngineArgs, ModelRegistry, SamplingParams
from vllm.platforms import current_platform
from vllm.v1.core.sched.utils import check_stop
from vllm.v1.engine.detokenizer import IncrementalDetokenizer
from vllm.v1.engine.input_processor import InputProcessor
from vllm.v1.engine.parallel_sampling import ParentRequest
from vllm.v1.request import Request
from vllm.v1.worker.gpu.sample.logits_processor import (
    LogitsContext,
    build_custom_logits_processors,
)

from libcomposimplex.vllm import DecoderProcessor

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCAB, END, SLOTS, LENGTH, DRAFTS = 49152, 2, 4, 64, 3
PROMPT = [1, 504, 314, 260]
CPU = torch.device("cpu")


class NoModel(torch.nn.Module):
    """Has a text model's methods. vLLM would start a process to inspect a class of its own."""

    def __init__(self, vllm_config, prefix=""): ...
    def embed_input_ids(self, input_ids): ...
    def forward(self, input_ids, positions): ...
    def compute_logits(self, hidden_states): ...


@functools.cache
def front_end():
    ModelRegistry.register_model("LlamaForCausalLM", NoModel)
    arguments = EngineArgs(MODEL, max_model_len=LENGTH, max_num_seqs=SLOTS, enforce_eager=True)
    # The platform's check is of what a model needs, such as Triton.
    with mock.patch.object(type(current_platform), "check_and_update_config"):
        return InputProcessor(arguments.create_engine_config())


def request(config=None, spread=None, **options):
    given = {"composimplex": config, "composimplex_spread": spread}
    extra = {key: value for key, value in given.items() if value is not None}
    return SamplingParams(extra_args=extra or None, **options)


class Sequence:
    """A request, or a child of one, as the engine sees it."""

    def __init__(self, admitted, params):
        # As it crosses to the engine's process.
        self.params = msgspec.msgpack.decode(msgspec.msgpack.encode(params), type=SamplingParams)
        admitted = msgspec.structs.replace(admitted, sampling_params=self.params)
        self.prompt, self.output = admitted.prompt_token_ids, []
        self.finish_reason = self.stop_reason = None
        self._request = Request.from_engine_core_request(admitted, None)
        self._detokenizer = IncrementalDetokenizer.from_new_request(front_end().tokenizer, admitted)

    @property
    def tokens(self):
        return self.prompt + self.output

    @property
    def text(self):
        return self._detokenizer.get_next_output_text(True, False)

    def append(self, token):
        self.output.append(token)
        self._request.append_output_token_ids(token)
        if check_stop(self._request, LENGTH):
            self.finish_reason = str(self._request.get_finished_reason())
            self.stop_reason = self._request.stop_reason
        if stop := self._detokenizer.update([token], self.finish_reason == "stop"):
            self.finish_reason, self.stop_reason = "stop", stop


class Runner:
    def admit(self, params, prompt=PROMPT, **options):
        """Returns a sequence for each of `n`."""
        front_end().validate_logits_processors_params = self.processor.validate_params
        prompt = {"type": "token", "prompt_token_ids": list(prompt)}
        admitted = front_end().process_inputs("0", prompt, params, ("generate",), **options)
        if params.n == 1:
            return [Sequence(admitted, admitted.params)]
        admitted.external_req_id = "0"
        parent = ParentRequest(admitted)
        return [Sequence(admitted, parent.get_child_info(i)[1]) for i in range(params.n)]

    def start(self, params, prompt=PROMPT, output=()):
        [sequence] = self.admit(params, prompt)
        sequence.output += output
        self.add(sequence)
        return sequence


class V2Runner(Runner):
    penalises_last = False
    most_drafts = DRAFTS

    def __init__(self, wrap=lambda tensor: tensor):
        """`wrap` gets each tensor that would be on the device."""
        self.wrap, self.slots, self.free = wrap, {}, list(range(SLOTS))
        self.states = SimpleNamespace(
            device=CPU,
            max_num_reqs=SLOTS,
            vocab_size=VOCAB,
            all_token_ids=SimpleNamespace(gpu=None),
            prompt_len=SimpleNamespace(np=np.zeros(SLOTS, np.int32)),
            prefill_len=SimpleNamespace(np=np.zeros(SLOTS, np.int32)),
            total_len=None,
        )
        config = SimpleNamespace(**vars(front_end().vllm_config), num_speculative_tokens=DRAFTS)
        names = [f"libcomposimplex.vllm:{DecoderProcessor.__name__}"]
        [self.processor] = build_custom_logits_processors(config, self.states, False, names)

    def add(self, sequence):
        slot = self.slots[sequence] = self.free.pop()
        self.states.prompt_len.np[slot] = len(sequence.prompt)
        self.states.prefill_len.np[slot] = len(sequence.tokens)
        return self.processor.add_request(slot, sequence.params)

    def remove(self, sequence):
        self.free.insert(0, self.slots.pop(sequence))

    def apply(self, logits, batch, drafts=None, filled=None):
        """`filled` has the length reached by each sequence that is still in its prefill."""
        stored, rows, bounds = torch.full((SLOTS, LENGTH), 7, dtype=torch.int32), [], []
        for sequence in batch:
            slot, drafted = self.slots[sequence], (drafts or {}).get(sequence, [])
            stored[slot, : len(sequence.tokens)] = torch.tensor(sequence.tokens)
            last = (filled or {}).get(sequence, len(sequence.tokens)) - 1
            fed = [sequence.tokens[last], *drafted]
            rows += [(slot, count, token, last + count) for count, token in enumerate(fed)]
            # Under async scheduling the host assumes that the last drafts were all accepted.
            bounds.append(last + len(fed) + DRAFTS)
        self.states.all_token_ids.gpu = self.wrap(stored)
        slots, counts, fed, positions = (self.wrap(torch.tensor(each)) for each in zip(*rows))
        order = np.array([self.slots[sequence] for sequence in batch])
        context = LogitsContext(
            expanded_idx_mapping=slots.int(),
            idx_mapping=self.wrap(torch.from_numpy(order)),
            idx_mapping_np=order,
            expanded_local_pos=counts.int(),
            input_ids=fed.int(),
            pos=positions,
            seq_lens_upper_bound_np=np.array(bounds),
        )
        return self.processor.apply(self.wrap(logits[: len(rows)].clone()), context)


def generate(runner, model, sequences, trouble=None):
    """Runs them to their ends. `model` gives the row of logits that follows a list of tokens.

    With a seed as `trouble` it preempts, skips steps, splits prefills and proposes drafts.
    """
    chance = random.Random(trouble)
    waiting, running, filled = list(sequences), [], {}

    def happens(probability):
        return trouble is not None and chance.random() < probability

    def propose(tokens):
        drafts = []
        while len(drafts) < runner.most_drafts and happens(0.7):
            drafts.append(chance.choice(model(tokens + drafts).topk(2).indices.tolist()))
        return drafts

    while waiting or running:
        while waiting and len(running) < SLOTS:
            running.append(waiting.pop(0))
            runner.add(running[-1])
            filled[running[-1]] = 0
        batch = [sequence for sequence in running if not happens(0.1)] or running[:1]
        for sequence in [s for s in batch if s in filled]:
            filled[sequence] += 2 if happens(0.5) else LENGTH
        drafts = {s: [] if s in filled else propose(s.tokens) for s in batch}
        filled = {s: length for s, length in filled.items() if length < len(s.tokens)}
        contexts = [
            s.tokens[: filled.get(s)] + drafts[s][:count]
            for s in batch
            for count in range(len(drafts[s]) + 1)
        ]
        rows = runner.apply(torch.stack(list(map(model, contexts))), batch, drafts, filled)
        rows = iter(rows.as_subclass(torch.Tensor))
        for sequence in batch:
            # A draft is accepted if it is what the row before it gives.
            is_kept = sequence not in filled
            for draft, row in zip([*drafts[sequence], None], rows):
                if is_kept and sequence.finish_reason is None:
                    sequence.append(draw(row / (sequence.params.temperature or 1), chance))
                    is_kept = sequence.output[-1] == draft
        for sequence in list(running):
            if sequence.finish_reason or happens(0.15):
                running.remove(sequence)
                runner.remove(sequence)
                filled.pop(sequence, None)
                waiting[:0] = [] if sequence.finish_reason else [sequence]
    return sequences


def draw(row, chance):
    tokens = (row > -torch.inf).nonzero()[:, 0]
    return chance.choices(tokens.tolist(), row[tokens].softmax(0).tolist())[0]


class OnDevice(torch.Tensor):
    """A tensor that claims to be on an accelerator, and lists the calls that would wait for it."""

    is_cpu = False
    waits: list  # Each is a name, and the number of bytes.
    READS = frozenset(
        "cpu tolist numpy item nonzero unique masked_select __bool__ __int__ __index__".split()  # noqa: SIM905
    )

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        result = super().__torch_function__(func, types, args, kwargs)
        if name in cls.READS or (name == "repeat_interleave" and "output_size" not in kwargs):
            cls.waits.append((name, args[0].nbytes))
        if name in ("__getitem__", "__setitem__"):
            # torch copies a list to the device, and counts a mask's entries, before it goes on.
            parts = args[1] if isinstance(args[1], tuple) else [args[1]]
            if any(isinstance(p, list) or getattr(p, "dtype", None) == torch.bool for p in parts):
                cls.waits.append((name, 0))
        return result.as_subclass(torch.Tensor) if name == "cpu" else result

    @classmethod
    def wrap(cls, tensor):
        cls.waits = []
        return tensor.as_subclass(cls)
