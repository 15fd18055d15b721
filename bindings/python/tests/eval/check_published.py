"""Checks the loaders and graders on the published sets: check_published.py MATH_FILE IFEVAL_FILE"""

import random
import sys

from math_verify import verify

from libcomposimplex.eval.experiment import Experiment
from libcomposimplex.eval.tasks import load_problems, make_task
from libcomposimplex.eval.tasks.math500 import _parse


def load(benchmark, data_file):
    task = make_task(Experiment(model_name="none", benchmark=benchmark, data_file=data_file))
    return task, load_problems(task)


def check_math(data_file):
    task, problems = load("MATH", data_file)
    assert len(problems) == 500

    def accepts(problem, answer):
        return task.grade(problem, f"So the result is $\\boxed{{{answer}}}$.").correct

    # Equal strings pass at once, so see too that math-verify can read every reference.
    unread = [p.reference for p in problems if not verify(*[_parse(p.reference)] * 2)]
    assert unread == [], unread
    rejected = [p.reference for p in problems if not accepts(p, p.reference)]
    assert rejected == [], rejected
    shuffled = random.Random(0).sample([p.reference for p in problems], len(problems))
    wrong = [(p, answer) for p, answer in zip(problems, shuffled) if answer != p.reference]
    accepted = [(p.reference, answer) for p, answer in wrong if accepts(p, answer)]
    assert accepted == [], accepted
    print(f"MATH-500: accepts 500 references, rejects {len(wrong)} shuffled ones that differ")


def check_ifeval(data_file):
    task, problems = load("IFEVAL", data_file)
    assert len(problems) == 541
    assert not any(task.grade(problem, "").correct for problem in problems)
    only_commas = [p for p in problems if p.reference[0] == ["punctuation:no_comma"]]
    assert only_commas
    for problem in only_commas:
        assert task.grade(problem, "Well then.").correct
        assert not task.grade(problem, "Well, then.").correct
    passed = sum(task.grade(problem, problem.prompt).correct for problem in problems)
    print(f"IFEval: grades 541 prompts, of which {passed} follow their own instructions")


if __name__ == "__main__":
    check_math(sys.argv[1])
    check_ifeval(sys.argv[2])
