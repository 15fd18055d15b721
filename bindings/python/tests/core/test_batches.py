"""Batches as engines hold them: rows that lie apart, and a mask, a bias and outputs for each."""

import numpy as np
import pytest
import torch

import libcomposimplex as csx

DECODER = csx.Decoder({"top_k": 50, "temperature": 0.8})
GUIDED = csx.Decoder({"guidance": 1})


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_list_of_rows_is_solved_where_each_lies(recorded, dtype):
    owner, order = torch.from_numpy(recorded).to(dtype), [5, 0, 2]
    expected, out = owner.clone(), torch.empty_like(owner[:3])
    solved = owner[order]
    tokens = DECODER.sample(solved, [1, 2, 3])
    DECODER.solve(solved)
    expected[order] = solved

    rows = [owner[index] for index in order]
    assert DECODER.sample(rows, [1, 2, 3]).tolist() == tokens.tolist()
    DECODER.solve(rows, out=out)
    DECODER.solve(rows)
    assert torch.equal(out, solved) and torch.equal(owner, expected)
    assert len(csx.run([], [], token=True)) == 0


def test_rows_that_do_not_fit_or_would_be_written_twice_are_refused():
    owner = np.zeros((3, 4), np.float32)
    for rows, arguments, message in [
        ([owner[0], owner[1, :3]], {}, "one length"),
        ([owner[0], owner[1].astype(np.float16)], {}, "one type"),
        ([owner[0], owner[0]], {}, "overlap"),
        ([owner[0, :3], owner[0, 1:]], {}, "overlap"),
        ([owner[0], owner[2]], {"out": owner[:2]}, "overlap"),
        (owner[:1], {"out": [owner[2]]}, "one array"),
        (owner[:2], {"second": owner[1:]}, "second rows may not overlap"),
        (owner[:2], {"second": owner[2]}, "1 second rows for 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            GUIDED.solve(rows, **arguments)
    assert not owner.any()


def test_each_row_has_its_own_mask_and_bias():
    rows = np.tile(np.array([2, 1, 0], np.float32), (3, 1))
    results = csx.run(
        csx.Decoder("greedy"),
        rows,
        mask=[None, np.array([False, True, True]), None],
        bias=[None, {}, {2: 3.0, 0: -np.inf}],
        token=True,
        raw_log_prob=True,
    )
    assert results.token.tolist() == [0, 1, 2]
    assert results.raw_log_prob == pytest.approx([-0.407606, -1.407606, -2.407606])
    assert (rows == [2, 1, 0]).all()
    assert csx.run(csx.Decoder("greedy"), rows, bias={1: 9}, token=True).token.tolist() == [1] * 3


def test_each_row_gets_only_its_own_outputs(recorded):
    given = {"seed": [1, 2, 3], "rank_by": "raw_model"}
    switches = dict.fromkeys(("token", "raw_log_prob", "metrics"), True)
    full = csx.run(DECODER, recorded[:3], **given, **switches, alternatives=5, sparse=2)
    own = csx.run(
        DECODER,
        recorded[:3],
        **given,
        token=[True, True, False],
        log_prob=np.array([False, True, True]),
        raw_log_prob=[False, True, False],
        metrics=[False, False, True],
        alternatives=[0, 5, 1],
        sparse=[0, 0, 2],
    )
    assert own.token.tolist() == [*full.token[:2], -1]
    for column, whole, row in [
        (own.log_prob, full.log_prob, 1),
        (own.raw_log_prob, full.raw_log_prob, 1),
        (own.metrics["entropy"], full.metrics["entropy"], 2),
    ]:
        assert np.flatnonzero(np.isfinite(column)).tolist() == [row] and column[row] == whole[row]
    assert [len(each) for each in own.sparse] == [0, 0, 2]
    assert [each["id"].tolist() for each in own.alternatives] == [
        each["id"][:count].tolist() for each, count in zip(full.alternatives, (0, 5, 1))
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        {"token": [True]},
        {"alternatives": [1, 2, 3]},
        {"bias": [None]},
        {"totals": csx.Totals(ceiling=[0, 0, 0])},
    ],
    ids=lambda arguments: next(iter(arguments)),
)
def test_a_list_of_the_wrong_length_is_refused(arguments):
    with pytest.raises(ValueError, match="2 rows"):
        csx.run(DECODER, np.zeros((2, 4), np.float32), **arguments)


def test_the_selected_list_with_its_totals_gives_the_whole_rows_results(recorded):
    decoder, logits = csx.Decoder({"top_p": 0.8, "temperature": 0.7}), torch.from_numpy(recorded)
    selection = decoder.selection(49152)
    assert not selection.is_certain and selection.total_temperature == 0.7
    wanted = {"seed": range(8), "token": True, "raw_log_prob": True}
    dense = csx.run(decoder, logits, **wanted)

    def from_the_best(count):
        values, ids = logits.topk(count)
        totals = csx.Totals(
            raw_log_total=logits.logsumexp(1),
            log_total=(logits.double() / 0.7).logsumexp(1),
            ceiling=values[:, -1],
        )
        return csx.run(decoder, values, vocab=49152, candidates=ids, totals=totals, **wanted)

    listed = from_the_best(selection.best)
    assert listed.token.tolist() == dense.token.tolist()
    assert listed.raw_log_prob == pytest.approx(dense.raw_log_prob, abs=1e-4)
    with pytest.raises(csx.RowError) as failure:
        from_the_best(3)
    assert failure.value.status == csx.Status.LIST_TOO_SHORT


def test_a_selection_allows_for_the_history_and_for_metrics():
    rising = csx.Decoder({"top_k": 5, "presence_penalty": -1})
    assert rising.selection(1000, 3) == csx.Selection(8, True, True, None)
    greedy = csx.Decoder("greedy")
    assert [greedy.selection(1000, metrics=wanted).best for wanted in (False, True)] == [1, 1000]


def test_a_second_row_reaches_every_call():
    # Guidance turns the first row's best token into the worst.
    both = np.array([[1, 0.5, 0], [9, 0, 0]] * 2, np.float32)
    rows, second = both[::2], both[1::2]
    greedy = csx.Decoder({"guidance": 1, "temperature": 0})
    assert greedy.needs(3).second_row and not DECODER.needs(3).second_row
    sampler = csx.Sampler(greedy)
    assert sampler.sample(rows[0], second=second[0]) == 1
    assert sampler.verify(rows, [1], second=list(second)) == (1, 1)
    mask = sampler.find_mask(rows[0], lambda tokens: tokens != 1, second=second[0])
    assert sampler.next(rows[0], mask=mask, second=second[0]) == 2
    assert csx.BeamSearch(1, 2, decoder=greedy).step(rows[0], second=second[0])[1].tolist() == [1]
    with pytest.raises(csx.RowError, match="second row"):
        sampler.next(rows[0])
    greedy.solve(rows, second=second)
    assert np.exp(rows).tolist() == [[0, 1, 0]] * 2
