"""A logits processor for Transformers' `generate`."""

from ._arguments import generate_arguments
from ._pieces import token_pieces
from ._processor import DecoderProcessor

__all__ = ["DecoderProcessor", "generate_arguments", "token_pieces"]
