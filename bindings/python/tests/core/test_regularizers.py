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
