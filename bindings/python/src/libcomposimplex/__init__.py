"""Turns a language model's logits into its next-token distribution.

The processors are in `libcomposimplex.transformers` and `libcomposimplex.vllm`, and the plans for
a host's own GPU in `libcomposimplex.gpu`.
"""

from ._admission import Admission
from ._batch import run
from ._beam import BeamSearch, FinishedSequence
from ._calls import gpu_adapter
from ._config import Config
from ._decoder import Decoder
from ._draft import Draft
from ._errors import ConfigError, Error, HandedBackError, RowError, SnapshotError, Status
from ._input import Candidates, Totals
from ._native import simd_level, version
from ._needs import Needs, Selection
from ._regularizer import Iterate, Regularizer, regularizer
from ._results import METRICS, Results
from ._sampler import Sampler
from ._snapshot import assert_snapshot, render_snapshot
from ._verify import Verdict, Verification, VerifyError, verify
from ._vocabulary import dry_breakers

__version__ = version()

__all__ = [
    "METRICS",
    "Admission",
    "BeamSearch",
    "Candidates",
    "Config",
    "ConfigError",
    "Decoder",
    "Draft",
    "Error",
    "FinishedSequence",
    "HandedBackError",
    "Iterate",
    "Needs",
    "Regularizer",
    "Results",
    "RowError",
    "Sampler",
    "Selection",
    "SnapshotError",
    "Status",
    "Totals",
    "Verdict",
    "Verification",
    "VerifyError",
    "assert_snapshot",
    "dry_breakers",
    "gpu_adapter",
    "regularizer",
    "render_snapshot",
    "run",
    "simd_level",
    "verify",
]
