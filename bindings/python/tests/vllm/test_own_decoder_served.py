"""The vLLM script of docs/own-decoder.md, with the simulated engine in place of one with a model."""

import runpy
import shlex
from types import SimpleNamespace

import vllm
from simulation import MODEL, V2Runner, generate


def test_the_script_serves_entmax(own_decoder_page, logits, monkeypatch, capsys):
    [command] = (each for each in own_decoder_page if "VLLM" in each)
    variable, program, script = shlex.split(command)
    monkeypatch.setenv(*variable.split("=", 1))
    served = []

    class Engine:
        def __init__(self, model, logits_processors, **_):
            assert (model, logits_processors) == (MODEL, ["libcomposimplex.vllm:DecoderProcessor"])

        def generate(self, _prompt, request):
            runner = V2Runner()
            apply = runner.apply
            runner.apply = lambda *step: served.append(apply(*step)) or served[-1]
            outputs = generate(runner, lambda _: logits[0], runner.admit(request))
            return [SimpleNamespace(outputs=outputs)]

    monkeypatch.setattr(vllm, "LLM", Engine)
    assert program == "python"
    runpy.run_path(script, run_name="__main__")
    assert capsys.readouterr().out.strip() and served
    # Under entmax, the square root of q is a quarter of the logit less one number, or else 0.
    roots, scores = (served[0][0] / 2).exp(), logits[0] / 4
    level = scores.max() - roots.max()
    assert (roots - (scores - level).clamp(min=0)).abs().max() < 1e-3
    assert 1 < (roots > 0).sum() < 200
