"""A logits processor for Transformers' `generate`, and distinct samples in one call."""

from .._tensors import Distribution
from ._arguments import generate_arguments
from ._distinct import generate_distinct
from ._pieces import token_pieces
from ._processor import DecoderProcessor
from ._second import SecondModel

__all__ = [
    "DecoderProcessor",
    "Distribution",
    "SecondModel",
    "generate_arguments",
    "generate_distinct",
    "token_pieces",
]
