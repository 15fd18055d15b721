"""What only the legacy runner has."""

import pytest
from expected_rows import PENALISED, assert_rows
from legacy import LegacyRunner
from simulation import CPU, V2Runner, front_end, request
from vllm.v1.sample.logits_processor import BatchUpdate, MoveDirectionality

from libcomposimplex.vllm import LegacyDecoderProcessor


def test_the_legacy_runners_removals_additions_and_moves(logits):
    processor = LegacyDecoderProcessor(front_end().vllm_config, CPU, False)

    def check(configs, histories, removed=(), added=(), moved=()):
        processor.update_state(BatchUpdate(len(configs), removed, added, moved))
        assert_rows(processor.apply(logits[: len(configs)].clone()), logits, configs, histories)

    best, output = logits.argmax(1).tolist(), []
    # A prompt of embeddings has no tokens.
    first = [(0, request("greedy"), None, []), (1, request(), [1], [])]
    first += [(2, request(PENALISED), best, output)]
    check(["greedy", None, PENALISED], [(), (), best], added=first)
    output += best[:3]
    swap, move = MoveDirectionality.SWAP, MoveDirectionality.UNIDIRECTIONAL
    check([PENALISED, None, "greedy"], [best + output, (), ()], moved=[(0, 2, swap)])
    check(["greedy", None], None, removed=[0], moved=[(2, 0, move)])
    check([None, None, None], None, added=[(0, request(), [1], [])])


def test_only_v2_takes_two_sets_of_penalties():
    params = request({"repetition_penalty": 1.1}, presence_penalty=1)
    assert V2Runner().admit(params)
    with pytest.raises(ValueError, match="presence_penalty beside the config's"):
        LegacyRunner().admit(params)
