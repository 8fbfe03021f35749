"""`python -m trainers.qa`: question answering over a knowledge graph."""

import dataclasses

from tfkg import qa
from tfkg.training.config import FREE, setting
from trainers import process
from trainers.command_line import Command, Invocation, Predict, PredictOptions, main, print_metrics


@dataclasses.dataclass(frozen=True)
class Options(PredictOptions):
    guess: bool = setting(False, "Guess, also where the graph lacks the facts", FREE)
    sentence: bool = setting(False, "Put the evidence into words with a template export", FREE)
    template_dir: str = setting("saved_models/hsmm", "The export that --sentence uses", FREE)


def make_predictor(export_dir: str, options: Options) -> Predict:
    model = qa.load(export_dir)
    if options.sentence:
        from tfkg import hsmm

        writer = hsmm.load(options.template_dir)

    def add_suggestions(answer: qa.Answer) -> qa.Answer:
        if answer.status in ("unknown_entity", "ambiguous_entity", "unsure"):
            return dataclasses.replace(answer, suggestions=model.suggest(answer.question))
        return answer

    def answer_questions(questions: list[str]) -> list[qa.Answer]:
        answers = list(
            map(add_suggestions, (model.guess if options.guess else model.ask)(questions))
        )
        if options.sentence:
            written = writer.generate([answer.evidence for answer in answers])
            for i, sentence in enumerate(written):
                if answers[i].evidence:
                    text = sentence.text or f"({sentence.status})"
                    answers[i] = dataclasses.replace(answers[i], sentence=text)
        return answers

    return answer_questions


def run_pretraining(invocation: Invocation) -> None:
    process.retain_freed_memory()
    if trained := qa.pretraining_workflow.train(**invocation.settings):
        print_metrics(trained.metrics)


if __name__ == "__main__":
    description = "Make the shipped parser again, from spider/ and relation-wordings/ in --data_dir"
    main(qa.workflow, Options, make_predictor, {"pretrain": Command(description, run_pretraining)})
