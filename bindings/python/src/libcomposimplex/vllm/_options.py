"""Reads what a request asks for. The front end and the workers read it alike."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._decoder import Decoder
from .._needs import Needs
from ._decoders import FILTERS, PENALTIES, Terms, request_decoder
from ._engine import Engine
from ._limits import Limits

if TYPE_CHECKING:
    from vllm import SamplingParams

CONFIG_KEY = "composimplex"
METRICS_KEY = "composimplex_metrics"
SPREAD_KEY = "composimplex_spread"
# What admission notes down for the workers. No client sets it.
NOTES_KEY = "composimplex_notes"
KEYS = (CONFIG_KEY, METRICS_KEY, SPREAD_KEY, NOTES_KEY)

NOT_ADMITTED = "draws with state need vLLM's Python front end, which this request did not pass"

# The limit on vLLM's own temperature. ln q is multiplied by it, and must stay finite.
_MAX_TEMPERATURE = 100


@dataclass(frozen=True)
class Member:
    """A place in a group of spread draws."""

    seed: int
    index: int
    count: int


@dataclass(frozen=True)
class Options:
    decoder: Decoder
    needs: Needs
    temperature: float
    """What vLLM will divide the row by."""
    metrics_label: str | None
    member: Member | None
    seed: int | None
    """The seed of the library's draws, if the request or its admission gave one."""
    draws_for: str | None
    """The setting that makes the library draw the token itself. None if vLLM draws from q."""

    @property
    def keeps_state(self) -> bool:
        return self.needs.sampler or self.member is not None


def wants_decoder(params: SamplingParams) -> bool:
    extra = params.extra_args or {}
    return extra.get(CONFIG_KEY) is not None or extra.get(SPREAD_KEY) not in (None, 0)


def read_options(
    params: SamplingParams, limits: Limits, engine: Engine, *, penalties_come_after: bool
) -> Options:
    """Raises ValueError, or the library's Error, if the request must be refused."""
    extra = params.extra_args or {}
    config, label = extra.get(CONFIG_KEY), extra.get(METRICS_KEY)
    if config is None:
        config = {"temperature": params.temperature}
    temperature = params.temperature or 1.0
    later = later_settings(params, penalties_come_after)
    terms = terms_for(params, limits, engine)
    decoder = request_decoder(config, notes(params).get("moved", {}) | later, temperature, terms)
    needs = decoder.needs(terms.vocab)
    if needs.second_row:
        raise ValueError(
            "`guidance` and `base_distribution: second_row` read a second row of logits, and vLLM "
            "gives a request only one"
        )
    if params.temperature == 0 and needs.seed:
        raise ValueError(
            "at temperature=0 vLLM would take the mode of q. Send temperature=1, or say "
            "`chooser: argmax` in the config"
        )
    if params.temperature > _MAX_TEMPERATURE:
        raise ValueError("send temperature=1, and put the temperature that you want in the config")
    if label is not None and (not isinstance(label, str) or params.n != 1):
        raise ValueError(f"{METRICS_KEY} must be a string, on a request with n=1")

    member = _member(params, extra.get(SPREAD_KEY))
    draws_for = None
    if member is not None:
        draws_for = SPREAD_KEY
    elif needs.sampler:
        draws_for = "a config that keeps state"
    elif needs.seed and needs.choice:
        draws_for = "`chooser: gumbel`"
    elif needs.seed and (reshaping := [name for name in later if name != "top_k"]):
        # vLLM applies these again after the decoder has. A second top-k cuts nothing, but the
        # others would change q, so the library draws first.
        draws_for = f"vLLM's {', '.join(reshaping)} without skip_clone=True"
    seed = params.seed
    if needs.sampler and (child := _as_child(params)):
        seed = child.seed + child.index
    seed = None if seed is None else seed % 2**64
    options = Options(decoder, needs, temperature, label, member, seed, draws_for)
    _refuse_what_a_draw_would_defeat(params, options, engine)
    return options


def _refuse_what_a_draw_would_defeat(
    params: SamplingParams, options: Options, engine: Engine
) -> None:
    if options.draws_for is None:
        return
    reason = f"with {options.draws_for} the library draws each token"
    if engine.reports_processed_logprobs and params.num_logprobs is not None:
        raise ValueError(f"{reason}, so this engine's processed logprobs would all be 0")
    if engine.enforces_watermark:
        raise ValueError(f"{reason}, so there can be no watermark, which this engine enforces")
    if engine.watermarks and params.watermarking is not False:
        raise ValueError(f"{reason}, so there can be no watermark: send watermarking=False")
    for name in ("thinking_token_budget", "trace_decode_token_ids"):
        if options.keeps_state and getattr(params, name) is not None:
            raise ValueError(f"{reason}, and cannot follow those that {name} forces")


def terms_for(params: SamplingParams, limits: Limits, engine: Engine) -> Terms:
    """The terms of admission, with the end tokens that vLLM's own `min_tokens` would ban."""
    end_tokens = engine.end_tokens | params.all_stop_token_ids
    return Terms(limits, limits.true_vocab(engine.vocab), engine.max_length, end_tokens)


def later_settings(params: SamplingParams, penalties_come_after: bool) -> dict[str, float]:
    """Those of vLLM's own settings that are on, and that it applies after a processor."""
    off = FILTERS | PENALTIES if penalties_come_after else FILTERS
    # A `top_k` of -1 is off too.
    given = {name: getattr(params, name) for name in off} | {"top_k": max(params.top_k, 0)}
    return {name: value for name, value in given.items() if value != off[name]}


def notes(params: SamplingParams) -> dict[str, Any]:
    noted = (params.extra_args or {}).get(NOTES_KEY)
    return noted if isinstance(noted, dict) else {}


def _as_child(params: SamplingParams) -> Member | None:
    """The request's place among the `n` children of its parent, if admission numbered them."""
    if "parent" not in notes(params):
        return None
    seed, first_child, count = notes(params)["parent"]
    return Member(seed, seed_as_number(params) - first_child, count)


def seed_as_number(params: SamplingParams) -> int:
    """The request's seed. vLLM turns -1 into None, even for a child whose seed counted up to -1."""
    return -1 if params.seed is None else params.seed


def _member(params: SamplingParams, spread: object) -> Member | None:
    match spread:
        case None | 0:
            return None
        # Over HTTP, true arrives as 1.
        case 1:
            if child := _as_child(params):
                return child
            raise ValueError(NOT_ADMITTED)
        case [int(index), int(count)] if 0 <= index < count:
            if params.seed is None or params.n != 1:
                raise ValueError(f"{SPREAD_KEY}=[index, count] needs n=1, and the group's seed")
            return Member(params.seed % 2**64, index, count)
    raise ValueError(
        f"{SPREAD_KEY} must be true, false, or [index, count] with the index from 0 to count - 1"
    )
