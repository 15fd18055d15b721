"""IFEval, strict and at the level of the prompt, by Google's checker as lm-eval ships it."""

import random
from importlib.metadata import version

from ..errors import EvalError
from ..experiment import Experiment
from ..files import HUB_PREFIX
from ..records import Row
from .base import Problem, Task, Verdict


class IfEval(Task):
    hub_file = f"{HUB_PREFIX}google/IFEval/ifeval_input_data.jsonl"
    id_fields = ("key", "id")

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        import langdetect
        import nltk
        from lm_eval.tasks.ifeval import instructions_registry, utils

        try:  # Importing the checker has tried to download it.
            nltk.data.find("tokenizers/punkt_tab/english/")
        except LookupError as error:
            raise EvalError(
                "IFEval needs NLTK's sentence splitter: run `python -m nltk.downloader punkt_tab`, "
                "or set NLTK_DATA to a folder that has tokenizers/punkt_tab"
            ) from error
        langdetect.DetectorFactory.seed = 0
        self._checker = utils
        self._instructions = instructions_registry.INSTRUCTION_DICT
        self.grader = f"lm-eval {version('lm-eval')} ifeval strict"

    def problem(self, id: str, row: Row) -> Problem:
        names, arguments = row.require("instruction_id_list"), row.require("kwargs")
        lists = isinstance(names, list) and isinstance(arguments, list)
        if not lists or not names or len(names) != len(arguments):
            raise row.error('"instruction_id_list" and "kwargs" must be lists of the same length')
        for name in names:
            if str(name) not in self._instructions:
                raise row.error(f'unknown instruction "{name}"')
        problem = Problem(id, row.text("prompt"), [names, arguments])
        try:  # An empty response builds every instruction and checks none.
            self.grade(problem, "")
        except (TypeError, ValueError, AttributeError) as error:
            raise row.error(f'"kwargs" do not fit the instructions: {error}') from error
        return problem

    def grade(self, problem: Problem, response: str) -> Verdict:
        names, arguments = problem.reference
        example = self._checker.InputExample(problem.id, names, problem.prompt, arguments)
        # The checker replaces an argument that it cannot use with a random one, which happens in
        # two of the published prompts. Every completion must meet the same one.
        state = random.getstate()
        random.seed(0)
        try:
            outcome = self._checker.test_instruction_following_strict(example, response)
        finally:
            random.setstate(state)
        followed = zip(names, outcome.follow_instruction_list, strict=True)
        missed = [name for name, kept in followed if not kept]
        return Verdict(not missed, reason=", ".join(missed) or None)
