"""Runs the trial, and then the shared vectors through both forms of the WGSL plan, on Dawn."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import libcomposimplex as csx
import numpy as np
from dawn import Dawn
from libcomposimplex import gpu
from numpy.typing import ArrayLike, NDArray

VECTORS = Path(__file__).resolve().parents[2] / "vectors" / "vectors.txt"
# The fewest cases that each form must run. Without these, plans that refused everything would pass.
FLOORS = {"whole": 31, "candidates": 34}

Dtype: TypeAlias = Literal["float32", "float16", "bfloat16"]
DTYPES: tuple[Dtype, ...] = ("float32", "float16", "bfloat16")
# The most that rounding to each type changes a number by, as a share of it.
ROUNDING = {"float32": 0, "float16": 2**-11, "bfloat16": 2**-8}


class Inexpressible(Exception):
    """This form of plan cannot state the case, for the reason in the message."""


class Case(dict[str, str]):
    def reals(self, key: str) -> NDArray[np.float32]:
        return np.array(self.get(key, "").split(), np.float32)

    def ints(self, key: str) -> list[int]:
        return [int(word) for word in self.get(key, "").split()]

    @property
    def vocab(self) -> int:
        return int(self.get("vocab", len(self.reals("logits"))))

    def row(self, dtype: Dtype) -> bytes:
        if dtype == "float32":
            return self.reals("logits").tobytes()
        return np.array(self.ints("f16" if dtype == "float16" else "bf16"), np.uint16).tobytes()

    def prompted_sampler(self) -> csx.Sampler:
        make = csx.Sampler.spread if "spread" in self else csx.Sampler
        sampler = make(self["config"], int(self["seed"]), *self.ints("spread"))
        sampler.accept(self.ints("prompt"))
        return sampler

    def assert_equal(self, key: str, actual: ArrayLike) -> None:
        np.testing.assert_array_equal(actual, self.ints(key), err_msg=key)

    def assert_close(self, key: str, actual: ArrayLike) -> None:
        expected = self.reals(key)
        within = np.abs(np.subtract(actual, expected)) <= 1e-4 * np.maximum(1, np.abs(expected))
        assert within.all(), f"{key} are {actual!r}, not {expected!r}"

    def assert_q(self, rows: NDArray[np.float32], rounding: float = 0) -> None:
        """`rounding` is that of the type in which ln q was stored."""
        q = self.reals("q")
        entropy = -np.sum(q[q > 0] * np.log(q[q > 0]))
        distance = np.abs(rows - q).sum(axis=1).max()
        assert distance <= 1e-4 + rounding * entropy, f"q is {distance} away"


@dataclass(frozen=True)
class Form:
    """One form of plan, on Dawn."""

    dawn: Dawn
    is_whole: bool

    def run(
        self,
        case: Case,
        decoders: Sequence[csx.Decoder] | Sequence[csx.Sampler],
        dtype: Dtype = "float32",
        overwrite: bool = False,
        **settings: Any,
    ) -> tuple[NDArray[np.float32], NDArray[np.void]]:
        """Gives each decoder a copy of the case's row. Returns the rows afterwards, and results."""
        rows, width, mask = len(decoders), len(case.reals("logits")), case.ints("mask")
        decoder = csx.Decoder(case["config"])
        try:
            plan = gpu.Plan(
                decoder,
                rows=rows,
                vocab=case.vocab,
                width=width,
                dtype=dtype,
                masks=bool(mask),
                raw_log_prob=self.is_whole,
                overwrite=overwrite,
                candidates=not self.is_whole,
            )
        except csx.ConfigError as refusal:
            raise Inexpressible(refusal) from None
        given = case.row(dtype) * rows
        logits, results = self.dawn.run(
            plan,
            parameters=plan.write_step(decoders, **settings),
            logits=given,
            masks=np.array(mask * rows, np.uint32).tobytes(),
        )
        logits = logits[: len(given)]
        assert overwrite or logits == given, "the logits changed"
        return widened(logits, dtype).reshape(rows, width), np.frombuffer(
            results, plan.result_dtype
        )


def widened(logits: bytes, dtype: Dtype) -> NDArray[np.float32]:
    if dtype == "bfloat16":
        return (np.frombuffer(logits, np.uint16).astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(logits, dtype).astype(np.float32)


def as_input(case: Case, found: NDArray[np.void]) -> dict[str, Any]:
    """The candidates that the device found, as arguments of the CPU's calls."""
    return {"logits": found["logits"], "candidates": found["ids"], "vocab": case.vocab}


def check_row(form: Form, case: Case) -> None:
    rows = len(case.ints("tokens"))
    decoders = [csx.Decoder(case["config"])] * rows
    settings: dict[str, Any] = {
        "seed": case.ints("seed") * rows,
        "step": range(rows),
        "history": [case.ints("history")] * rows,
    }
    for dtype in DTYPES:
        if form.is_whole:
            for overwrite in (False, True):
                log_q, results = form.run(case, decoders, dtype, overwrite, **settings)
                assert not results["status"].any(), results
                case.assert_equal("tokens", results["token"])
                case.assert_close("log_probs", results["log_prob"])
                case.assert_close("raw_log_probs", results["raw_log_prob"])
                assert (results["support_size"] == case.reals("metrics")[-1]).all(), results
            case.assert_q(np.exp(log_q), ROUNDING[dtype])
        else:
            logits, found = form.run(case, decoders, dtype, **settings)
            assert not found["status"].any(), found
            q = np.zeros_like(logits)
            done = csx.run(
                decoders, **as_input(case, found), **settings, token=True, sparse=case.vocab
            )
            for row, sparse in zip(q, done.sparse, strict=True):
                row[sparse["id"]] = sparse["prob"]
            case.assert_equal("tokens", done.token)
            case.assert_close("log_probs", done.log_prob)
            case.assert_close("raw_log_probs", logits[0, done.token] - found["raw_log_total"])
            case.assert_q(q)


def check_second(form: Form, case: Case) -> None:
    """Only a plan that stops at the candidates takes it, since the CPU reads the second row."""
    rows = len(case.ints("tokens"))
    decoders = [csx.Decoder(case["config"])] * rows
    settings: dict[str, Any] = {"seed": case.ints("seed") * rows, "step": range(rows)}
    _, found = form.run(case, decoders, **settings)
    assert not form.is_whole, "a plan took the whole step, with no second row"
    second = np.tile(case.reals("second"), (rows, 1))
    done = csx.run(decoders, **as_input(case, found), **settings, second=second, token=True)
    case.assert_equal("tokens", done.token)
    np.testing.assert_allclose(np.exp(done.log_prob), case.reals("q")[done.token], atol=1e-4)


def check_sampler(form: Form, case: Case) -> None:
    sampler = case.prompted_sampler()
    for _ in case.ints("tokens"):
        _, results = form.run(case, [sampler])
        if form.is_whole:
            sampler.accept_gpu(results[0])
        else:
            csx.run([sampler], **as_input(case, results), advance=True)
    case.assert_equal("tokens", sampler.tokens[len(case.ints("prompt")) :])


def check_edited(form: Form, case: Case) -> None:
    raise Inexpressible("it changes its decoder, and each plan here is made for the case's first")


def check_draft(form: Form, case: Case) -> None:
    sampler, tokens = case.prompted_sampler(), case.ints("draft")
    draft = csx.Draft(tokens)
    if "distribution" in case:
        if form.is_whole:
            raise Inexpressible("the device draws, and does not verify by rejection")
        draft = csx.Draft(
            tokens, np.tile(case.reals("distribution"), (len(tokens), 1)), form="prob"
        )
    verdicts = []
    for _ in case.ints("tokens"):
        # Each of the target's rows follows one more drafted token.
        branches = [copy.copy(sampler) for _ in range(len(tokens) + 1)]
        for length, branch in enumerate(branches):
            branch.extend(tokens[:length], "output")
        _, results = form.run(case, branches)
        if form.is_whole:
            for accepted, drafted in enumerate([*tokens, None]):
                if (token := sampler.accept_gpu(results[accepted])) != drafted:
                    break
            verdicts.append((accepted, token))
        else:
            verdicts.append(sampler.verify(draft=draft, **as_input(case, results)))
    case.assert_equal("accepted", [accepted for accepted, _ in verdicts])
    case.assert_equal("tokens", [token for _, token in verdicts])


def check_list(form: Form, case: Case) -> None:
    raise Inexpressible("a plan starts from a whole row")


def check_beam(form: Form, case: Case) -> None:
    raise Inexpressible("a beam search takes no plan")


def check_error(form: Form, case: Case) -> None:
    if "logits" not in case:
        raise Inexpressible("the config is refused, so there is no decoder to plan for")
    decoders = [csx.Decoder(case["config"])]
    try:
        _, results = form.run(case, decoders, seed=0)
        # Only the CPU reads a second row, so only it can miss one.
        expected = 0 if decoders[0].needs(case.vocab).second_row else int(case["status"])
        assert results["status"][0] == expected, results
        if not form.is_whole:
            csx.run(decoders, **as_input(case, results), seed=0, token=True)
            raise AssertionError("the CPU solved the candidates of a row that failed")
    except csx.RowError as error:
        # Its message is about the list of candidates, and not the row.
        assert error.status == int(case["status"]), error
    except csx.Error as error:
        assert error.status == int(case["status"]) and case["message"] in str(error), error


CHECKS: dict[str, Callable[[Form, Case], None]] = {
    "row": check_row,
    "second": check_second,
    "sampler": check_sampler,
    "edited": check_edited,
    "list": check_list,
    "draft": check_draft,
    "beam": check_beam,
    "error": check_error,
}


def main() -> None:
    dawn = Dawn()
    gpu.check_trial(*dawn.run(gpu.Plan.trial()))
    print(f"The trial passed on Dawn, on {dawn.adapter}.")
    cases = [
        Case(line.partition(" ")[::2] for line in block.splitlines())
        for block in VECTORS.read_text(encoding="utf-8").strip().split("\n\n")
    ]
    for name, floor in FLOORS.items():
        left_out = []
        for case in cases:
            try:
                CHECKS[case["case"].split()[0]](Form(dawn, name == "whole"), case)
            except Inexpressible as reason:
                left_out.append(f"  {case['case']}: {reason}")
            except Exception as failure:
                failure.add_note(f"In the case `{case['case']}`, in the {name} form.")
                raise
        passed = len(cases) - len(left_out)
        print(f"The {name} form passed {passed} cases, and cannot express {len(left_out)}:")
        print(*left_out, sep="\n")
        if passed < floor:
            raise SystemExit(f"It must run at least {floor}.")


if __name__ == "__main__":
    main()
