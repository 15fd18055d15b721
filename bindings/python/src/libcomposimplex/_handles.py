"""What a batch needs of decoders and samplers, whose own methods are built on the batch."""

import threading

from ._native import CData
from ._regularizer import Callback


class DecoderHandle:
    """The base of `Decoder`."""

    _handle: CData
    _callbacks: list[Callback]


class SamplerHandle:
    """The base of `Sampler`."""

    _handle: CData
    _callbacks: list[Callback]
    _tokens: list[int]
    # The library reads and changes a sampler with the GIL released. It guards `_handle` too.
    _lock: threading.Lock
