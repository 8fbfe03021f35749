"""Reads N-Triples and Turtle into a graph."""

import array
import codecs
import collections
import dataclasses
import itertools
import logging
from pathlib import Path

import numpy as np
import pyoxigraph

from tfkg.errors import UserError
from tfkg.text import files, ontology, rdf_names
from tfkg.text.graphs import Graph
from tfkg.text.ontology import BLANK_PREFIX, RDFS, SKOS
from tfkg.text.rdf_names import LITERAL_PREFIX

RDF_FORMATS = {".nt": pyoxigraph.RdfFormat.N_TRIPLES, ".ttl": pyoxigraph.RdfFormat.TURTLE}
BASE_IRI = "file:///"
"""Resolves relative IRIs such as `<alice>`, unless the file declares a base."""
LABEL_RANKS = {
    f"{RDFS}label": 0,
    f"{SKOS}prefLabel": 1,
    "https://schema.org/name": 2,
    "http://schema.org/name": 2,
    f"{SKOS}altLabel": 3,
}

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class _Document:
    term_ids: dict[str, int]
    """Consecutive ids of IRIs, and of blank nodes and literals with their prefixes."""
    triples: np.ndarray
    """Term ids, `[triple, 3]`, without the labels."""
    labels: dict[int, list[str]]
    """Each labelled term's labels, best first."""
    namespaces: set[str]
    """The IRIs of the declared prefixes."""


def read_rdf(path: Path) -> Graph:
    """Names each node by its best label or by its IRI. Its other labels become aliases."""
    document = _parse_document(path)
    terms, labels = list(document.term_ids), document.labels
    for property_id, predicate_id in ontology.find_pairs(
        document.triples, document.term_ids, ontology.DIRECT_CLAIM
    ):
        if property_id in labels:
            labels.setdefault(predicate_id, labels[property_id])
    triples, dropped_count = ontology.extract_facts(document.triples, document.term_ids, terms)
    if dropped_count:
        log.info("%s: skipped %d statement(s) about classes and properties", path, dropped_count)

    nodes, predicates = (
        _find_distinct_ids(x, len(terms)) for x in (triples[:, ::2], triples[:, 1])
    )
    classes = set(triples[triples[:, 1] == document.term_ids.get(ontology.TYPE, -1), 2].tolist())
    instances = (terms[node] for node in nodes.tolist() if node not in classes)
    namer = rdf_names.Namer(terms, labels, document.namespaces, instances)
    entities, aliases = namer.name_entities(nodes.tolist())
    facts = np.empty_like(triples)
    for columns, ids in ((slice(0, 3, 2), nodes), (slice(1, 2), predicates)):
        new_ids = np.zeros(len(terms), np.int32)
        new_ids[ids] = np.arange(len(ids))
        facts[:, columns] = new_ids[triples[:, columns]]
    is_literal = np.array([terms[node][0] == LITERAL_PREFIX for node in nodes.tolist()], bool)
    relations = namer.name_relations(predicates.tolist())
    return Graph.from_ids(entities, relations, facts, aliases, is_literal)


def _find_distinct_ids(ids: np.ndarray, id_count: int) -> np.ndarray:
    is_used = np.zeros(id_count, bool)
    is_used[ids] = True
    return np.flatnonzero(is_used)


def _parse_document(path: Path) -> _Document:
    term_ids: dict[str, int] = collections.defaultdict(itertools.count().__next__)
    ids, ranked_labels, skipped_count = array.array("i"), collections.defaultdict(list), 0
    literal_type, iri_type = pyoxigraph.Literal, pyoxigraph.NamedNode
    try:
        with files.open_binary(path) as file:
            if file.peek(3).startswith(codecs.BOM_UTF8):
                file.read(3)
            rdf_format = RDF_FORMATS[files.get_file_format(path)]
            parser = pyoxigraph.parse(file, rdf_format, base_iri=BASE_IRI, lenient=True)
            for quad in parser:
                node, predicate, value = quad.subject, quad.predicate.value, quad.object
                subject = term_ids[node.value if type(node) is iri_type else str(node)]
                if type(value) is iri_type:
                    term = value.value
                elif type(value) is literal_type and (text := rdf_names.clean_text(value.value)):
                    if (rank := LABEL_RANKS.get(predicate)) is not None:
                        is_foreign = (value.language or "en").partition("-")[0].lower() != "en"
                        ranked_labels[subject].append((rank == 3, is_foreign, rank, text))
                        continue
                    term = LITERAL_PREFIX + text
                elif not (term := str(value)).startswith(BLANK_PREFIX) or " " in term:
                    skipped_count += 1
                    continue
                ids.extend((subject, term_ids[predicate], term_ids[term]))
    except SyntaxError as error:
        cause = error.msg.partition(": ")[2] or error.msg
        raise UserError(f"{path}:{error.lineno}: not valid RDF: {cause}") from None
    if skipped_count:
        log.warning("%s: skipped %d empty literal(s) or triple term(s)", path, skipped_count)
    return _Document(
        dict(term_ids),
        np.frombuffer(ids, np.int32).reshape(-1, 3),
        {term: [entry[-1] for entry in sorted(x)] for term, x in ranked_labels.items()},
        set(parser.prefixes.values()),
    )
