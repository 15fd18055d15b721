"""Regularisers written in Python, and what they raise."""

import gc
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import libcomposimplex as csx
from libcomposimplex._regularizer import Registry


def custom(function, **more):
    return csx.Decoder({"regularizers": ["kl", "custom"], **more}, {"custom": function})


def square(at):
    return at.q


def test_a_python_regularizer_equals_the_built_in_one(recorded):
    config = {"top_k": 50, "optimizer": {"steps": 10, "lr": 0.1}}
    built_in = recorded.copy()
    csx.Decoder({**config, "regularizers": ["kl", "quadratic"]}).solve(built_in)
    pickle.loads(pickle.dumps(custom(square, **config))).solve(recorded)
    assert np.abs(np.exp(recorded) - np.exp(built_in)).sum(axis=1).max() < 1e-4


@csx.regularizer(sum_over_tokens=True)
def entmax(at):
    return 2 * np.sqrt(at.q)


def closed_form_entmax(logits):
    half, low, high = (logits.astype(np.float64) - logits.max()) / 2, -1.0, 0.0
    for _ in range(60):
        middle = (low + high) / 2
        is_too_much = (np.maximum(half - middle, 0) ** 2).sum() > 1
        low, high = (middle, high) if is_too_much else (low, middle)
    return np.maximum(half - low, 0) ** 2


def test_a_sum_over_tokens_gets_its_closed_form_also_from_a_pickle(recorded):
    expected = np.array([closed_form_entmax(row) for row in recorded])
    decoder = pickle.loads(pickle.dumps(csx.Decoder("regularizers: [custom]", {"custom": entmax})))
    csx.Decoder(decoder.config, {"custom": entmax}).solve(again := recorded.copy())
    decoder.solve(recorded)
    assert np.abs(np.exp(recorded) - expected).sum(axis=1).max() < 1e-4
    assert np.array_equal(recorded == -np.inf, expected == 0)
    assert np.array_equal(recorded, again)


@pytest.mark.filterwarnings("error")
def test_with_no_optimizer_any_convex_term_gets_its_optimum(recorded):
    config = {"lambda": 4, "regularizers": ["custom"]}
    row = np.array([1, 0], np.float32)
    csx.Decoder(config, {"custom": lambda at: 2 * (at.q / at.p - 1)}).solve(row)
    assert np.exp(row) == pytest.approx([0.7556, 0.2444], abs=1e-4)
    reverse_kl = csx.Decoder({**config, "top_k": 200}, {"custom": lambda at: -at.p / at.q})
    assert csx.run(reverse_kl, recorded, gap=True).gap.max() < 1e-2


@pytest.mark.parametrize(
    "wrong", [lambda at: (at.q**2).sum(), lambda at: at.q[:1], lambda at: None]
)
def test_a_gradient_needs_an_entry_for_each_token(wrong):
    with pytest.raises(csx.RowError, match="derivative for each of the 3 tokens"):
        custom(wrong).solve(np.zeros(3, np.float32))


def test_a_callback_that_the_config_never_names_is_an_error():
    with pytest.raises(csx.ConfigError, match="never names the regulariser 'custom'"):
        csx.Decoder("best_of_k", {"custom": square})
    with pytest.raises(csx.ConfigError, match="never names the regulariser 'mine'"):
        csx.Decoder.from_settings("vllm", {}, regularizers={"mine": square})
    terms = [{"type": "kl", "alpha": 1}, {"type": "custom", "alpha": 0}]
    switched_off = csx.Decoder({"regularizers": terms}, {"custom": square})
    assert csx.Decoder(switched_off.config, {"custom": square}).config == switched_off.config


def test_a_pickle_that_holds_an_unnamed_callback_still_opens():
    """This is the state that releases 1.0 and 1.1 wrote."""
    decoder = csx.Decoder.__new__(csx.Decoder)
    decoder.__setstate__({"config": b"greedy", "regularizers": {"spare": square}})
    assert pickle.loads(pickle.dumps(decoder)).sample(np.array([0, 1], np.float32), 0) == 1


def test_a_decoder_keeps_only_what_it_names_of_a_registry():
    registry = Registry(custom=square, spare=lambda at: at.q)
    decoder = csx.Decoder("regularizers: [custom]", registry)
    assert pickle.loads(pickle.dumps(decoder))._regularizers == {"custom": square}


def test_imported_settings_take_a_custom_term(recorded):
    def imported(term, **more):
        settings, q = {"top_k": 20, "temperature": 4}, recorded.copy()
        csx.Decoder.from_settings("vllm", settings, {"regularizers": [term]}, **more).solve(q)
        return np.exp(q)

    own = imported("custom", regularizers={"custom": square})
    assert np.abs(own - imported("quadratic")).sum(axis=1).max() < 1e-4


def test_a_reward_differs_from_row_to_row():
    @csx.regularizer(sum_over_tokens=True)
    def reward(at):
        return -50.0 * (at.ids == at.row)

    rows = np.zeros((3, 5), np.float32)
    assert custom(reward).sample(rows, [0, 0, 0]).tolist() == [0, 1, 2]
    labelled = csx.run(custom(reward), rows, seed=[0, 0, 0], token=True, row_labels=[4, 0, 3])
    assert labelled.token.tolist() == [4, 0, 3]


def test_it_sees_the_step_and_the_history_that_it_declares():
    @csx.regularizer(history=2)
    class Watcher:
        def __call__(self, at):
            self.seen = at.step, at.history.tolist(), at.prompt_length
            return np.zeros_like(at.q)

    watcher, row = Watcher(), np.zeros(5, np.float32)
    decoder = custom(watcher)
    assert decoder.needs(5).history == 2
    with pytest.raises(csx.Error, match="a custom regulariser reads the tokens so far"):
        decoder.solve(row)
    decoder.solve(row, history=[])
    assert watcher.seen == (None, [], None)
    decoder.solve(row, history=[1, 2, 3], prompt_length=2, step=7)
    assert watcher.seen == (7, [2, 3], 1)
    sampler = csx.Sampler(decoder, 0)
    first = sampler.next(row)
    sampler.next(row)
    assert watcher.seen == (1, [first], 0)


@pytest.mark.parametrize("history", [-1, True, "some", 1.5])
def test_history_is_a_count_or_all(history):
    with pytest.raises((TypeError, ValueError)):
        csx.regularizer(history=history)


def test_what_a_regularizer_raises_is_the_cause():
    decoder = custom(lambda at: 1 / 0)
    with pytest.raises(csx.RowError, match="raised ZeroDivisionError") as failure:
        decoder.solve(np.zeros(3, np.float32))
    assert failure.value.status == csx.Status.REGULARIZER_FAILED
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    assert pickle.loads(pickle.dumps(failure.value)).status == failure.value.status


def raise_first_logit(at):
    if at.logits[0] < 0:
        return np.full_like(at.q, np.nan)
    raise LookupError(int(at.logits[0]))


def failure_of(action):
    with pytest.raises(csx.Error) as failure:
        action()
    return failure.value


def rows_starting_with(*firsts):
    return np.array([[first, 0] for first in firsts], np.float32)


def test_the_cause_is_that_of_the_row_that_the_message_names():
    decoder = custom(raise_first_logit)
    error = failure_of(lambda: decoder.solve(rows_starting_with(*range(5, 200))))
    assert "row 0" in str(error)
    assert error.__cause__.args == (5,)
    # These rows fail without an exception, and the second row's is not theirs.
    for first in (np.nan, -1):
        rows = rows_starting_with(first, 7)
        assert failure_of(lambda rows=rows: decoder.solve(rows)).__cause__ is None
    search = csx.BeamSearch(2, 3, decoder=decoder)
    assert failure_of(lambda: search.step(rows_starting_with(9))).__cause__.args == (9,)


def test_the_cause_is_never_another_threads():
    together = threading.Barrier(4)

    def raise_together(at):
        together.wait(30)
        return raise_first_logit(at)

    def cause(first):
        return failure_of(lambda: decoder.solve(rows_starting_with(first))).__cause__.args[0]

    decoder = custom(raise_together)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(cause, range(100))) == list(range(100))


def test_an_exit_is_raised_again():
    with pytest.raises(SystemExit):
        custom(lambda at: sys.exit(3)).solve(rows_starting_with(np.nan, 1))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a POSIX timer")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_interrupts_wherever_it_falls(recorded, threads):
    """Most fall while the library runs, and so are raised on entry to the callback."""
    decoder = custom(square, top_k=5000, optimizer={"steps": 10, "lr": 0.01}, threads=threads)

    def sample_until_interrupted(seconds):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        for _ in range(1000):
            decoder.sample(recorded, range(8))

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    # Python drops an interrupt that falls in a finaliser, such as one for another test's garbage.
    gc.disable()
    try:
        for attempt in range(40):
            with pytest.raises(KeyboardInterrupt):
                sample_until_interrupted(0.002 + attempt * 1e-4)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        gc.enable()
        signal.signal(signal.SIGALRM, previous)
