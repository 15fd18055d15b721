"""The distribution metrics as the commands compare them: against the model's own softmax.

The library measures a decoder within its own support, and from its own base distribution. So its
figures for two decoders need not have one reference, even where both draw from the same q.
"""

import math

import torch

COMPARED = (
    *("kl_q_p", "js_q_p", "entropy", "effective_choices"),
    *("unique_token_coverage", "topm_coverage", "diversity_gap"),
)

# The K and the top m with which the library computes its own metrics.
_DRAWS = 16
_BEST = 8
# This replaces a masked token's -inf, whose product with 0 would be NaN.
_LOWEST = -1e30
# A large batch is measured in pieces of this many logits, to keep the temporaries small.
_LOGITS_AT_ONCE = 1 << 19


def against_model(logits: torch.Tensor, log_q: torch.Tensor) -> torch.Tensor:
    """A column for each name in `COMPARED`. `logits` has the model's rows, before any edit."""
    rows = max(1, _LOGITS_AT_ONCE // logits.shape[1])
    parts = (torch.split(each.float(), rows) for each in (logits, log_q))
    return torch.cat(list(map(_measure, *parts)))


def _measure(logits: torch.Tensor, log_q: torch.Tensor) -> torch.Tensor:
    log_p, log_q = logits.log_softmax(1).clamp(min=_LOWEST), log_q.clamp(min=_LOWEST)
    p, q = log_p.exp(), log_q.exp()
    log_mean = torch.logaddexp(log_p, log_q) - math.log(2)
    kl = (q * (log_q - log_p)).sum(1)
    js = (q * (log_q - log_mean) + p * (log_p - log_mean)).sum(1) / 2
    entropy = -(q * log_q).sum(1)

    covered = -torch.expm1(_DRAWS * torch.log1p(-q.clamp(max=1)))
    count = min(_BEST, logits.shape[1])
    best = log_p.topk(count)
    # Tokens that tie for the last places get them by the lower id.
    above, tied = log_p > best.values[:, -1:], log_p == best.values[:, -1:]
    is_best = above | (tied & (tied.cumsum(1) <= count - above.sum(1, keepdim=True)))
    topm = (covered * is_best).sum(1) / (count * (1 - (1 - 1 / count) ** _DRAWS))
    weights = p * (best.values[:, :1] - log_p)
    gap = (covered * weights).sum(1) / weights.sum(1).clamp(min=torch.finfo().tiny)
    columns = (kl, js, entropy, entropy.exp(), covered.sum(1) / _DRAWS, topm, gap)
    return torch.stack(columns, 1).clamp(min=0)
