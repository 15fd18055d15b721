"""Which decoders suit which ways of drawing, for the commands and the Transformers calls."""

from ._arrays import Integers
from ._decoder import Decoder
from ._sampler import Sampler

HOW_TO_READ_ONE = "that takes `guidance` or `base_distribution: second_row`"


def give_prompt(sampler: Sampler, prompt: Integers) -> None:
    """Gives a sampler its prompt. With a custom term, the first new token is then step 0.

    That is the step which the term sees when there is no sampler. Other decoders go on counting
    from the start of the prompt, because the step selects the random numbers, and a seed must give
    the same text in every release.
    """
    sampler.extend(prompt, role="prompt")
    if sampler.decoder._regularizers:
        sampler.step = 0


def takes_the_mode(decoder: Decoder) -> bool:
    """Whether the decoder takes q's likeliest token, rather than one that is distributed as q."""
    return decoder.needs(1).choice and decoder.config["chooser"]["type"] == "argmax"


def obstacle_to_spread(decoder: Decoder) -> str | None:
    """Why it cannot give spread draws, as the end of a sentence about them."""
    if decoder.config["chooser"]["type"] == "gumbel":
        return "lay the tokens end to end, and so cannot use `chooser: gumbel`"
    return None


def obstacle_to_distinct(decoder: Decoder) -> str | None:
    """Why it cannot give distinct samples, as the end of a sentence about them."""
    if decoder.needs(1).sampler:
        return "come from a beam search, and so cannot use mirostat or adaptive_p"
    if takes_the_mode(decoder):
        return "are samples of q, and so cannot use `chooser: argmax`"
    return None
