"""The experiment file: its keys, their defaults and their checks."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    model_validator,
)

from .chat import Prompt, checked_messages
from .errors import EvalError, suggest
from .files import HUB_PREFIX, read_text

Backend = Literal["transformers", "vllm"]
Draws = Literal["independent", "spread", "distinct"]


def spelling(key: object) -> str:
    """A key's normal form. As in a decoder's config, letter case is ignored and `-` equals `_`."""
    return str(key).strip().lower().replace("-", "_")


AnyCase = BeforeValidator(spelling)


class Section(BaseModel):
    """A mapping in which a null counts as left out, and an unknown key is an error."""

    model_config = ConfigDict(
        frozen=True, protected_namespaces=(), coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError(f"expected a mapping of keys, but found {data!r:.60}")  # noqa: TRY004
        known = [field.alias or name for name, field in cls.model_fields.items()]
        spelled = {}
        for key, value in data.items():
            if spelling(key) not in known and cls.model_config.get("extra") != "allow":
                raise ValueError(f'unknown key "{key}"; {suggest(str(key), known)}')
            if spelling(key) in spelled:
                raise ValueError(f'the key "{key}" is repeated')
            spelled[spelling(key)] = value
        return {key: value for key, value in spelled.items() if value is not None}


class ChatTemplate(Section):
    enabled: bool = False
    enable_thinking: bool | None = None


class Run(Section):
    seed: int = 0
    num_samples: PositiveInt = 1
    max_examples: PositiveInt | None = None
    held_out: bool = False
    output_dir: str = "results/{benchmark}/{backend}"


class Evaluation(Section):
    metrics: list[Annotated[str, AnyCase]] | None = Field(default=None, min_length=1)
    baseline: str | None = None
    match: Annotated[Literal["exact", "contains", "math"], AnyCase] | None = None
    num_workers: PositiveInt = 4
    timeout: float = Field(default=6, gt=0)
    memory_mb: PositiveInt = 4096
    semantic_embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"


class EngineOptions(Section):
    batch_size: PositiveInt = 16
    max_model_len: PositiveInt | None = None
    revision: str | None = None
    trust_remote_code: bool = False

    @property
    def source(self) -> dict[str, Any]:
        """The arguments of `from_pretrained` that say which files to load."""
        return self.model_dump(include={"revision", "trust_remote_code"})


class TransformersOptions(EngineOptions):
    device: str | None = None


class VllmOptions(EngineOptions):
    """Other keys go to `vllm.LLM` as they are."""

    model_config = ConfigDict(extra="allow")


def _text_or_messages(prompt: Any) -> Prompt:
    return prompt if isinstance(prompt, str) else checked_messages(prompt)


class SecondRow(Section):
    """Where a decoder's second row of logits comes from. The defaults are the first row's."""

    model_name: str | None = None
    revision: str | None = None
    prompt: Annotated[Prompt | None, BeforeValidator(_text_or_messages)] = None


def _preset_as_mapping(sampler: Any) -> Any:
    return {"preset": sampler} if isinstance(sampler, str) else {} if sampler is None else sampler


_Sampler = Annotated[dict[str, Any], BeforeValidator(_preset_as_mapping)]


class Experiment(Section):
    model_name: str
    benchmark: Annotated[str, AnyCase] = "math"
    data_file: str | None = None
    dtype: Annotated[Literal["auto", "bfloat16", "float16", "float32"], AnyCase] = "auto"
    chat_template: ChatTemplate = ChatTemplate()
    add_bos_token: bool | None = None
    """If None, a prompt starts as the tokenizer starts it."""
    stop_sequences: list[Annotated[str, Field(min_length=1)]] = []
    custom_regularizers: dict[str, str] = {}
    """For each name that a config's custom terms use, its `module:function`."""
    sampler: _Sampler = {}
    decoders: dict[str, _Sampler] = {}
    run: Run = Run()
    evaluation: Evaluation = Evaluation()
    transformers: TransformersOptions = TransformersOptions()
    vllm: VllmOptions = VllmOptions()

    _folder: Path = Path()

    @property
    def folder(self) -> Path:
        return self._folder

    def locate(self, file: str) -> Path:
        """A file that the experiment names, which is found from the experiment's own folder."""
        return self._folder / Path(file).expanduser()

    def engine_options(self, backend: Backend) -> EngineOptions:
        return self.vllm if backend == "vllm" else self.transformers

    def output_dir(self, backend: Backend) -> Path:
        names = {"backend": backend, "benchmark": self.benchmark, "seed": self.run.seed}
        try:
            return Path(self.run.output_dir.format_map(names)).expanduser()
        except (LookupError, ValueError, AttributeError) as error:
            raise EvalError(
                f"run.output_dir may hold {{backend}}, {{benchmark}} and {{seed}}, "
                f"but is {self.run.output_dir}"
            ) from error


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f'the key "{key.value}" is repeated'
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def explain(error: ValidationError, *prefix: str) -> str:
    """A line for each fault, led by its key."""
    lines = []
    for fault in error.errors():
        key = ".".join(map(str, (*prefix, *fault["loc"])))
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] not in ("value_error", "missing"):
            message += f", but is {fault['input']!r:.60}"
        lines.append(f"{key}: {message}" if key else message)
    return "\n".join(lines)


def load_experiment(path: Path) -> Experiment:
    """Reads YAML or JSON. A local `data_file` is found from the experiment's own folder."""
    text = read_text(path)
    try:
        experiment = Experiment.model_validate(yaml.load(text, _Loader))
    except (yaml.YAMLError, ValidationError) as error:
        fault = explain(error) if isinstance(error, ValidationError) else f"invalid YAML: {error}"
        message = f"{path}: " + fault.replace('in "<unicode string>", ', "")
        # Such a space looks like any other, and often makes PyYAML blame a later line.
        if space := re.search(r"[^\S \t\n]", text):
            line = text.count("\n", 0, space.start()) + 1
            message += f"\nLine {line} has a special space, {space[0]!r}; write a plain one."
        raise EvalError(message) from error
    experiment._folder = path.parent
    if experiment.data_file is None or experiment.data_file.startswith(HUB_PREFIX):
        return experiment
    data_file = experiment.locate(experiment.data_file)
    return experiment.model_copy(update={"data_file": str(data_file)})
