"""Trains and runs the hidden semi-Markov models: `python -m trainers.hsmm --help`."""

import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path

from tfkg import hsmm
from tfkg.errors import UserError
from tfkg.hsmm.client import list_entity_records
from tfkg.text.graph_files import read_graph
from tfkg.text.graphs import Graph
from tfkg.training.config import FREE, setting
from trainers import command_line

MAX_COUNT = 1000


@dataclasses.dataclass(frozen=True)
class Options(command_line.PredictOptions):
    template: str = setting("", "A template to fill, which may have gaps (...)", FREE)
    segment: str = setting("", "A text to segment, given the record", FREE)
    describe: str = setting("", "An entity of the graph to describe, in place of records", FREE)
    KB_file: str = setting("", "The graph for --describe (default: the embedded one)", FREE)
    count: int = setting(1, "Wordings to sample for each record", FREE, minimum=1)
    seed: int = setting(-1, "Seed of the first sampled wording (default: 0)", FREE, minimum=-1)
    temperature: float = setting(
        -1.0, "Randomness of sampled wordings (default: 1); 0 gives the best", FREE, minimum=-1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.template) + bool(self.segment) + self.is_sampling > 1:
            raise UserError("give only one of --template, --segment and the sampling flags")
        if self.KB_file and not self.describe:
            raise UserError("--KB_file needs an entity to --describe")
        if self.count > MAX_COUNT:
            raise UserError(f"--count must be at most {MAX_COUNT}, not {self.count}")

    @property
    def is_sampling(self) -> bool:
        return (self.count, self.seed, self.temperature) != (1, -1, -1)

    def read_inputs(self, arguments: list[str]) -> Iterable[list[str]]:
        if not self.describe:
            return super().read_inputs(arguments)
        if arguments:
            raise UserError(f"--describe takes one name; quote it if '{arguments[0]}' is a part")
        return [list_entity_records(self.describe, self._read_graph())]

    def _read_graph(self) -> Graph:
        if self.KB_file:
            return read_graph(Path(self.KB_file))
        from tfkg.text.countries import load_country_facts

        return Graph.from_facts(load_country_facts())


def make_predictor(export_dir: str, options: Options) -> command_line.Predict:
    writer = hsmm.load(export_dir)
    if options.segment:
        return functools.partial(writer.segment, texts=options.segment)
    if options.is_sampling:
        temperature = 1.0 if options.temperature == -1 else options.temperature
        return functools.partial(
            writer.sample, count=options.count, seed=max(options.seed, 0), temperature=temperature
        )
    if writer.splits_words and not (options.template or options.describe):
        return writer.split
    return functools.partial(writer.generate, templates=options.template or None)


if __name__ == "__main__":
    command_line.main(hsmm.workflow, Options, make_predictor)
