"""What the commands and the Transformers calls must know to pair a decoder with a way to run it."""

from ._arrays import Integers
from ._decoder import Decoder
from ._sampler import Sampler

HOW_TO_READ_ONE = "that takes `guidance` or `base_distribution: second_row`"


def give_prompt(sampler: Sampler, prompt: Integers) -> None:
    """A custom term then counts its steps from the prompt's end, as it does with no sampler.

    Other decoders keep the steps, and so the random numbers, that they were released with.
    """
    sampler.extend(prompt, role="prompt")
    if sampler.decoder._regularizers:
        sampler.step = 0


def takes_the_mode(decoder: Decoder) -> bool:
    """Whether its token does not follow q. One that is chosen by Gumbel noise does."""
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
