"""Generates text with SmolLM2, whose logits never leave the GPU.

torch runs the model up to its last hidden state. The output layer is a shader, and the library's
plan follows it in the same command buffer. Only each step's 32-byte result is read back.

    pip install './bindings/python[transformers]' wgpu
    python examples/gpu/wgpu_py/generate.py
"""

import argparse
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import libcomposimplex as csx
import numpy as np
import torch
import wgpu
from libcomposimplex import gpu
from recording import USAGE, BoundPlan, Shaders
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

# Its output layer is 108 MiB in f32. WebGPU promises only 128 MiB in a binding, so that of a larger
# model would have to be split by tokens, with a dispatch for each part.
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class OutputLayer:
    """The host's own shader, which stands for the end of any engine's forward pass."""

    def __init__(self, device: wgpu.GPUDevice, weights: torch.Tensor) -> None:
        self._device, self.vocab = device, len(weights)
        self._weights = device.create_buffer_with_data(data=weights.numpy(force=True), usage=USAGE)
        self._hidden = device.create_buffer(size=weights[0].nbytes, usage=USAGE)
        code = Path(__file__).with_name("output_layer.wgsl").read_text(encoding="utf-8")
        self._pipeline = device.create_compute_pipeline(
            layout="auto", compute={"module": device.create_shader_module(code=code)}
        )

    def record(
        self, encoder: wgpu.GPUCommandEncoder, hidden: torch.Tensor, logits: wgpu.GPUBuffer
    ) -> None:
        self._device.queue.write_buffer(self._hidden, 0, hidden.numpy())
        buffers = self._weights, self._hidden, logits
        group = self._device.create_bind_group(
            layout=self._pipeline.get_bind_group_layout(0),
            entries=[{"binding": i, "resource": buffer} for i, buffer in enumerate(buffers)],
        )
        commands = encoder.begin_compute_pass()
        commands.set_pipeline(self._pipeline)
        commands.set_bind_group(0, group)
        commands.dispatch_workgroups(math.ceil(self.vocab / 128))
        commands.end()


def generate(
    model: Any, shaders: Shaders, config: str, prompt: list[int], seed: int, check: bool
) -> Iterator[tuple[int, bool]]:
    """Yields each token, and whether the device handed its row back."""
    device, decoder = shaders.device, csx.Decoder(config)
    layer = OutputLayer(device, model.lm_head.weight)
    plan = gpu.Plan(decoder, rows=1, vocab=layer.vocab, raw_log_prob=True)
    bound, sampler = BoundPlan(shaders, plan), csx.Sampler(decoder, seed)
    sampler.extend(prompt, "prompt")
    unseen, cache = prompt, DynamicCache()
    while True:
        # The cache goes by position, since its name differs between releases of Transformers.
        hidden = model.model(torch.tensor([unseen]), None, None, cache).last_hidden_state[0, -1]

        device.queue.write_buffer(bound.buffers["parameters"], 0, plan.write_step([sampler]))
        encoder = device.create_command_encoder()
        layer.record(encoder, hidden, bound.buffers["logits"])
        bound.record(encoder, rows=1)
        device.queue.submit([encoder.finish()])
        result = np.frombuffer(bound.read("results"), plan.result_dtype)[0]

        if check:
            compare(result, sampler, bound.read("logits"), model.lm_head(hidden))
        try:
            token = sampler.accept_gpu(result)
        except csx.HandedBackError:
            # f32 could not solve this row. Its logits are untouched, so the CPU can.
            token = sampler.next(np.frombuffer(bound.read("logits"), np.float32))
        yield token, result["status"] == csx.Status.HANDED_BACK
        unseen = [token]


def compare(result: np.void, sampler: csx.Sampler, row: bytes, from_torch: torch.Tensor) -> None:
    """Raises unless the logits are the model's, and the result is the CPU's on those logits."""
    logits = np.frombuffer(row, np.float32)
    np.testing.assert_allclose(logits, from_torch, atol=1e-3, err_msg="the logits")
    if result["status"] != csx.Status.HANDED_BACK:
        cpu = csx.run([sampler], logits, token=True, raw_log_prob=True, backend="cpu")
        np.testing.assert_equal(result["token"], cpu.token[0], err_msg="the token")
        for name in ("log_prob", "raw_log_prob"):
            np.testing.assert_allclose(result[name], getattr(cpu, name), atol=1e-4, err_msg=name)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("configs", nargs="*", default=["best_of_k"], help="a text is made for each")
    parser.add_argument("--prompt", default="Why is the sky blue?")
    parser.add_argument("--tokens", type=int, default=64, help="the most tokens in a text")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--check", action="store_true", help="read the logits too, and compare with the CPU"
    )
    arguments = parser.parse_args()

    adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
    shaders = Shaders(adapter.request_device_sync())
    print(f"The trial passed on {adapter.summary}.")

    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    message = {"role": "user", "content": arguments.prompt}
    prompt = tokenizer.apply_chat_template([message], add_generation_prompt=True)["input_ids"]
    for config in arguments.configs:
        tokens, handed_back = [], 0
        steps = generate(model, shaders, config, prompt, arguments.seed, arguments.check)
        for token, was_handed_back in itertools.islice(steps, arguments.tokens):
            tokens.append(token)
            handed_back += was_handed_back
            if token == tokenizer.eos_token_id:
                break
        print(f"\n{tokenizer.decode(tokens, skip_special_tokens=True)}")
        print(f"{config}: {len(tokens) - handed_back} tokens on the GPU, {handed_back} handed back")


if __name__ == "__main__":
    main()
