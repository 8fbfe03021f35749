"""Questions and answers about the embedded graph of countries."""

import collections
import functools
import random

from tfkg.qa.data.questions import Question
from tfkg.text.countries import load_country_facts

EXAMPLES = [
    "Which neighbour of Germany has the largest population?",
    "What is the capital of Peru?",
    "which currencies are used by the neighbours of switzerland",
    "How many countries speak Portuguese?",
    "Does Chile border Brazil?",
]
QUESTIONS_PER_WORDING = 10

# The steps that answer each wording. "^" runs a relation backwards.
WORDINGS = {
    "capital": ["what is the capital of {}", "name {}'s capital city"],
    "^capital": ["{} is the capital of which country"],
    "region": ["what continent is {} in"],
    "^region": ["which countries are in {}"],
    "subregion": ["what part of the world is {} in"],
    "borders": ["which countries border {}", "what are the neighbours of {}", "what is next to {}"],
    "currency": ["what currency does {} use", "what money is used in {}"],
    "^currency": ["which countries use the {}"],
    "language": ["what languages are spoken in {}", "what do they speak in {}"],
    "^language": ["which countries speak {}", "where is {} spoken"],
    "demonym": ["what are people from {} called"],
    "calling_code": ["what number do I dial to phone {}"],
    "population": ["how many people live in {}"],
    "area": ["how big is {}"],
    "borders capital": ["name the capitals of {}'s neighbours"],
    "borders currency": ["which currencies are used by the neighbours of {}"],
    "^capital language": ["what is spoken in the country whose capital is {}"],
    "borders count": ["how many neighbours does {} have"],
    "^language count": ["how many countries speak {}"],
    "borders max:population": ["which neighbour of {} has the most people"],
    "^subregion max:area": ["what is the largest country in {}"],
}


def list_questions(split: str) -> list[Question]:
    """Eight in ten questions are for training, one for dev and one for test."""
    remainders = {"train": range(8), "dev": [8], "test": [9]}[split]
    return [each for index, each in enumerate(_generate_questions()) if index % 10 in remainders]


@functools.cache
def _generate_questions() -> list[Question]:
    edges: dict[str, dict[str, set[str]]] = collections.defaultdict(dict)
    for country, relation, value in load_country_facts():
        edges[relation].setdefault(country, set()).add(value)
        edges[f"^{relation}"].setdefault(value, set()).add(country)

    def apply_step(names: set[str], step: str) -> set[str]:
        if step == "count":
            return {str(len(names))}
        if step.startswith("max:"):
            values = {name: max(map(float, edges[step[4:]].get(name, [0]))) for name in names}
            return {name for name, value in values.items() if value == max(values.values())}
        return {after for name in names for after in edges[step].get(name, ())}

    rng, questions = random.Random(0), []
    for steps, wordings in WORDINGS.items():
        subjects = sorted(edges[steps.split()[0]])
        for wording in wordings:
            for name in rng.sample(subjects, min(QUESTIONS_PER_WORDING, len(subjects))):
                if answers := functools.reduce(apply_step, steps.split(), {name}):
                    questions.append(
                        Question(wording.format(f"[{name}]"), sorted(answers), "embedded")
                    )
    return questions
