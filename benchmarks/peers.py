"""The peers of `benchmarks.speed`, with random weights at their published sizes.

That benchmark runs this file under `--peer_python`, which needs torch and transformers. Each line
of standard input is a JSON job, and gets a line with its median seconds. A peer is given token
ids and returns ids, so its time leaves out tokenizing, linking names and rendering.
"""

import functools
import json
import sys
from pathlib import Path

import torch
import transformers

from benchmarks.timing import measure_median_seconds


class TransferNet(torch.nn.Module):
    """Inference of Shi et al. (2021) on a graph with relation labels, at MetaQA's settings.

    Each hop attends to the question, scores the relations, and moves a score for every entity
    along every fact and its inverse. The paper's masks of cyclic paths are left out.
    """

    def __init__(self, graph_file, word_width=300, hidden_width=1024, hop_count=3):
        super().__init__()
        entities, relations, facts = {}, {}, set()
        for line in Path(graph_file).read_text("utf-8").splitlines():
            subject, relation, value = line.split("|")
            source, target = (entities.setdefault(x, len(entities)) for x in (subject, value))
            forward = 2 * relations.setdefault(relation, len(relations))
            facts |= {(source, forward, target), (target, forward + 1, source)}
        self.entity_count, relation_count = len(entities), 2 * len(relations)
        sizes = self.entity_count, relation_count, self.entity_count
        self.sources, self.relations, self.targets = (
            torch.sparse_coo_tensor(
                torch.stack([torch.arange(len(facts)), ids]), torch.ones(len(ids)), (len(ids), size)
            )
            for ids, size in zip(torch.tensor(sorted(facts)).T, sizes, strict=True)
        )
        self.embedding = torch.nn.Embedding(1000, word_width)
        self.encoder = torch.nn.GRU(
            word_width, hidden_width // 2, batch_first=True, bidirectional=True
        )
        self.queries = [torch.nn.Linear(hidden_width, hidden_width) for _ in range(hop_count)]
        self.relation_head = torch.nn.Linear(hidden_width, relation_count)
        self.hop_head = torch.nn.Linear(hidden_width, hop_count)

    def forward(self, token_ids):
        words, final_states = self.encoder(self.embedding(token_ids))
        question = torch.cat(list(final_states), 1)
        scores = torch.nn.functional.one_hot(token_ids[:, 0], self.entity_count).float()
        answers = 0
        for query, weight in zip(self.queries, self.hop_head(question).softmax(1).T, strict=True):
            attention = (words @ query(question).tanh()[..., None]).softmax(1)
            relation_scores = self.relation_head((attention * words).sum(1)).softmax(1)
            fact_scores = (self.sources @ scores.T) * (self.relations @ relation_scores.T)
            scores = (self.targets.t() @ fact_scores).T.clamp(max=1)
            answers = answers + weight[:, None] * scores
        return answers.argmax(1)


@functools.cache
def build_peer(name, graph_file):
    if name == "TransferNet":
        return TransferNet(graph_file)
    if name == "T5-small":  # `T5Config` defaults to that size: 60M parameters.
        config = transformers.T5Config(decoder_start_token_id=0)
        return transformers.T5ForConditionalGeneration(config).eval()
    # GPT-2's 12 layers of width 768, with the vocabulary of Chinese BERT: 102M parameters.
    config = transformers.GPT2Config(vocab_size=21128, bos_token_id=101, eos_token_id=102)
    return transformers.GPT2LMHeadModel(config).eval()


def measure_peer(name, batch_size, input_length, output_length=0, graph_file=None):
    """Median seconds for a batch. A decoder writes `output_length` tokens, greedy and cached."""
    call = peer = build_peer(name, graph_file)
    if output_length:
        lengths = {"min_new_tokens": output_length, "max_new_tokens": output_length}
        call = functools.partial(peer.generate, pad_token_id=0, **lengths)
    batches = torch.randint(2, 1000, [50, batch_size, input_length])
    with torch.no_grad():
        return measure_median_seconds(call, batches, max_seconds=2.0)


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    for job in sys.stdin:
        print(measure_peer(**json.loads(job)), flush=True)
