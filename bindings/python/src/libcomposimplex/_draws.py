"""Which ways of drawing a decoder allows."""

from ._decoder import Decoder


def takes_the_mode(decoder: Decoder) -> bool:
    """Whether its token does not follow q. One that is chosen by Gumbel noise does."""
    return decoder.needs(1).choice and decoder.config["chooser"]["type"] == "argmax"


def obstacle_to_distinct(decoder: Decoder) -> str | None:
    """Why it cannot give distinct samples, as the end of a sentence about them."""
    if decoder.needs(1).sampler:
        return "come from a beam search, and so cannot use mirostat or adaptive_p"
    if takes_the_mode(decoder):
        return "are samples of q, and so cannot use `chooser: argmax`"
    return None
