"""Samplers, spread groups, advancing batches and beam searches."""

import copy
import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pytest

import libcomposimplex as csx

PLAIN = csx.Decoder()
P = [0.5, 0.25, 0.25]
ROW = np.log(np.array(P, np.float32))
DUPLICATES = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


@pytest.mark.parametrize("duplicate", DUPLICATES)
def test_a_copied_sampler_goes_its_own_way(recorded, duplicate):
    def draws(sampler):
        for _ in range(8):
            sampler.accept(sampler.sample(recorded[0]))
        return sampler.tokens

    original = csx.Sampler({"temperature": 2, "frequency_penalty": 1})
    original.accept([5, 6])
    branch = duplicate(original)
    first = draws(original)
    assert branch.tokens == [5, 6]
    assert draws(branch) == first


def test_a_sampler_accepts_all_of_the_tokens_or_none(recorded):
    config = {"temperature": 3, "presence_penalty": 9}
    sampler, untouched = csx.Sampler(config, 5), csx.Sampler(config, 5)
    with pytest.raises(csx.Error, match="accepted token"):
        sampler.accept([1, 2, -100])
    assert sampler.tokens == []
    assert list(map(sampler.sample, recorded)) == list(map(untouched.sample, recorded))


@pytest.mark.parametrize("seed", [*range(10), 2**64 - 1, None])
def test_a_group_draws_each_sequence_in_proportion(seed):
    group = csx.Sampler.spread_group(PLAIN, count=16, seed=seed)
    assert sorted(member.next(ROW) for member in group[:4]) == [0, 0, 1, 2]
    csx.run(group[4:], np.tile(ROW, (12, 1)), advance=True)
    for member in group:
        member.accept(member.sample(ROW))
    pairs = itertools.product(range(3), repeat=2)
    assert Counter(tuple(m.tokens) for m in group) == {(a, b): 16 * P[a] * P[b] for a, b in pairs}


@pytest.mark.parametrize("duplicate", DUPLICATES)
def test_a_copy_carries_a_members_place_and_its_latest_draw(duplicate):
    for member in csx.Sampler.spread_group(PLAIN, count=64, seed=3):
        member.extend([2, 2], "prompt")
        member.next(ROW)
        drawn = member.sample(ROW)
        branch = duplicate(member)
        for sampler in (member, branch):
            sampler.accept(drawn)
            for _ in range(6):
                sampler.next(ROW)
        assert branch.tokens == member.tokens
        assert len(member.tokens) == 10


@pytest.mark.parametrize("length", [0, 5])
def test_saved_bytes_bring_back_the_seed_the_tokens_and_the_state(length):
    member = csx.Sampler.spread(PLAIN, 2**64 - 3, 3, 100)
    drawn = [member.next(ROW) for _ in range(length)]
    loaded = csx.Sampler.load(PLAIN, bytearray(member.save()))
    assert (loaded.seed, loaded.tokens) == (2**64 - 3, drawn)
    assert [loaded.next(ROW) for _ in range(20)] == [member.next(ROW) for _ in range(20)]
    with pytest.raises(csx.Error, match="damaged"):
        csx.Sampler.load(PLAIN, member.save()[:-1])


def test_a_reset_restarts_a_member():
    member = csx.Sampler.spread(PLAIN, 5, 3, 100)
    first = [member.next(ROW) for _ in range(9)]
    member.reset()
    assert [member.next(ROW) for _ in range(9)] == first == member.tokens


def test_a_member_takes_a_token_that_it_did_not_draw_only_by_extend():
    member = csx.Sampler.spread(PLAIN, 5, 3, 100)
    other = (member.sample(ROW) + 1) % 3
    with pytest.raises(csx.Error, match="extend"):
        member.accept(other)
    with pytest.raises(csx.Error):
        member.extend([other, -1], "output")
    member.extend(other, "output")
    assert member.tokens == [other]


def test_undo_restores_the_state_and_forget_repeats_no_number(recorded):
    sampler = csx.Sampler({"mirostat": {"version": 2, "eta": 1}}, 3)
    sampler.extend([4, 5], "prompt")
    before, text = sampler.save(), [sampler.next(row) for row in recorded]
    assert (sampler.length, sampler.prompt_length, sampler.step) == (10, 2, 10)
    assert sampler.latest(3) == text[-3:] and sampler.latest(0) == []
    sampler.undo(8)
    assert sampler.save() == before
    assert [sampler.next(row) for row in recorded] == text

    flat, shifting, steady = (
        np.zeros(1000, np.float32),
        csx.Sampler(PLAIN, 1),
        csx.Sampler(PLAIN, 1),
    )
    for _ in range(5):
        assert shifting.next(flat) == steady.next(flat)
        shifting.forget(0, 1)
    assert (shifting.tokens, shifting.step) == ([], 5)


def test_a_refused_edit_changes_nothing():
    sampler = csx.Sampler(PLAIN, 1)
    sampler.accept([1, 2])
    before = sampler.save()
    for edit in (lambda: sampler.undo(3), lambda: sampler.forget(1, 2)):
        with pytest.raises(csx.Error):
            edit()
    for edit in (
        lambda: sampler.undo(-1),
        lambda: sampler.forget(-1, 1),
        lambda: sampler.latest(-1),
        lambda: setattr(sampler, "step", -1),
        lambda: setattr(sampler, "decoder", "top_k: many"),
    ):
        with pytest.raises(ValueError):
            edit()
    assert (sampler.save(), sampler.decoder) == (before, PLAIN)


def test_a_new_decoder_brings_its_regularisers_and_is_pickled():
    sampler = csx.Sampler(PLAIN, 1)
    sampler.decoder = csx.Decoder("regularizers: [kl, custom]", {"custom": lambda at: 1 // 0})
    with pytest.raises(csx.RowError) as failure:
        sampler.next(ROW)
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    sampler.decoder = {"logit_bias": {2: 99}}
    assert pickle.loads(pickle.dumps(sampler)).next(ROW) == 2


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_draw_on_a_copy_is_not_taken_for_a_forced_token(duplicate):
    original = csx.Sampler({"mirostat": {"version": 2}}, 1)
    token = duplicate(original).sample(ROW)
    with pytest.raises(csx.Error, match="extend"):
        original.accept(token)


def test_a_regulariser_may_read_the_sampler_that_it_serves():
    seen = set()

    def reads(at):
        seen.add((*sampler.tokens, sampler.seed))
        return at.q

    sampler = csx.Sampler(csx.Decoder("regularizers: [kl, custom]", {"custom": reads}), 9)
    first, second = sampler.next(ROW), sampler.next(ROW)
    assert seen == {(9,), (first, 9)} and sampler.tokens == [first, second]


def test_a_failed_row_does_not_advance():
    samplers, twin = [csx.Sampler(PLAIN, 1), csx.Sampler(PLAIN, 1)], csx.Sampler(PLAIN, 1)
    with pytest.raises(csx.RowError):
        csx.run(samplers, np.stack([ROW * np.nan, ROW]), advance=True)
    with pytest.raises(csx.Error):
        csx.run([twin, twin], np.stack([ROW, ROW]), advance=True)
    expected = [twin.next(ROW) for _ in range(20)]
    assert [sampler.tokens for sampler in samplers] == [[], expected[:1]]
    assert twin.tokens == expected == [samplers[0].next(ROW) for _ in range(20)]


def test_given_tokens_are_scored_and_accepted():
    rows, decoder = np.tile(ROW, (3, 1)), csx.Decoder({"top_k": 2})
    results = csx.run(decoder, rows, given=[0, 1, 2])
    assert np.exp(results.log_prob) == pytest.approx([2 / 3, 1 / 3, 0])
    samplers = [csx.Sampler(decoder, 4) for _ in rows]
    csx.run(samplers, rows, given=[1, 0, -1], advance=True)
    assert [s.tokens for s in samplers] == [[1], [0], [decoder.sample(ROW, 4)]]


def test_a_decoder_that_reads_the_history_needs_one():
    decoder, row = csx.Decoder({"repetition_penalty": 2}), np.zeros(2, np.float32)
    for call in (decoder.solve, lambda row: decoder.sample(row, 0)):
        with pytest.raises(csx.RowError, match="repetition_penalty reads the tokens so far"):
            call(row)
    decoder.solve(row, history=[])
    assert np.exp(row) == pytest.approx([0.5, 0.5])


def test_a_penalty_can_skip_the_prompt():
    decoder = csx.Decoder({"presence_penalty": 1.5, "penalties_skip_prompt": ["presence"]})
    rows = np.zeros((2, 2), np.float32)
    with pytest.raises(csx.Error, match="prompt"):
        decoder.sample(rows, [1, 2], history=[[0], [0, 1]])
    sampler = csx.Sampler(decoder)
    sampler.extend([0], "prompt")
    sampler.extend([1], "output")
    penalised = 1 / (1 + math.exp(1.5))
    assert np.exp(csx.run([sampler], rows[0], given=1).log_prob) == pytest.approx([penalised])
    decoder.solve(rows, history=[[0], [0, 1]], prompt_length=1)
    assert np.exp(rows[:, 1]) == pytest.approx([0.5, penalised])


@pytest.mark.parametrize("duplicate", DUPLICATES)
@pytest.mark.parametrize(
    "config", [{"mirostat": {"version": 2, "eta": 1}}, {"top_k": 9, "adaptive_p": {"target": 0.2}}]
)
def test_a_copy_carries_a_decoders_state(recorded, config, duplicate):
    def rest(sampler):
        return [csx.run([sampler], row, advance=True).log_prob[0] for row in recorded[4:]]

    original, stateless = csx.Sampler(config, 1), csx.Sampler(config, 1)
    stateless.extend([original.next(row) for row in recorded[:4]], "output")
    branch = duplicate(original)
    assert rest(branch) == rest(original) != rest(stateless)
    with pytest.raises(csx.Error, match="sampler"):
        csx.Decoder(config).sample(recorded[0], seed=1)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="a group of 4 has no member -1"):
        csx.Sampler.spread(PLAIN, 0, -1, 4)
    with pytest.raises(ValueError, match="at least one member"):
        csx.Sampler.spread_group(PLAIN, count=0)
    with pytest.raises(ValueError, match="prompt, output"):
        csx.Sampler(PLAIN).extend([1], "system")
    with pytest.raises(TypeError, match="list of Samplers"):
        csx.run(PLAIN, ROW, advance=True)


def searched(search):
    while search.live:
        search.step(np.tile(ROW, (search.live, 1)))
    return search.finished


def test_a_seeded_search_samples_without_replacement():
    searches = 2000
    orders = Counter(
        tuple(found.tokens[0] for found in searched(csx.BeamSearch(2, 1, seed=seed)))
        for seed in range(searches)
    )
    assert sum(orders[pair] for pair in itertools.permutations(range(3), 2)) == searches
    for (first, second), count in orders.items():
        expected = searches * P[first] * P[second] / (1 - P[first])
        assert abs(count - expected) < 4 * math.sqrt(expected)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("seed", [None, 1])
def test_a_copied_search_goes_its_own_way(duplicate, seed):
    original = csx.BeamSearch(2, 3, seed=seed)
    original.step(ROW)
    branch = duplicate(original)
    found = searched(original)
    assert (branch.live, branch.finished) == (2, [])
    assert searched(branch) == found
    with pytest.raises(TypeError, match="not pickled"):
        pickle.dumps(branch)
