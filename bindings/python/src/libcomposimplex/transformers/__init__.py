"""A logits processor for Transformers' `generate`."""

from .._tensors import Distribution
from ._arguments import generate_arguments
from ._pieces import token_pieces
from ._processor import DecoderProcessor

__all__ = ["DecoderProcessor", "Distribution", "generate_arguments", "token_pieces"]
