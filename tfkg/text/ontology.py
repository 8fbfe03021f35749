"""Separates an RDF file's facts from its statements about classes and properties."""

import collections
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
TYPE, SUBCLASS_OF = f"{RDF}type", f"{RDFS}subClassOf"
DIRECT_CLAIM = "http://wikiba.se/ontology#directClaim"
"""Links a Wikidata property, which has the labels, to the predicate that states its facts."""
BLANK_PREFIX = "_:"

_SCHEMA_PREDICATES = (*(RDFS + x for x in ("domain", "range", "subClassOf", "subPropertyOf")), OWL)
_INSTANCE_PREDICATES = (f"{OWL}sameAs", f"{OWL}differentFrom")
_ANNOTATION_NAMESPACES = (RDF, RDFS, OWL, SKOS, "http://purl.org/dc/")
_UNIVERSAL_CLASSES = (f"{OWL}Thing", f"{OWL}NamedIndividual", f"{RDFS}Resource")
_METACLASSES = (f"{RDF}Property", f"{RDFS}Class", f"{RDFS}Datatype", OWL)


def find_pairs(triples: np.ndarray, term_ids: Mapping[str, int], predicate: str) -> list[list[int]]:
    """The subject and object ids of the triples with `predicate`."""
    return triples[triples[:, 1] == term_ids.get(predicate, -1), ::2].tolist()


def extract_facts(
    triples: np.ndarray, term_ids: Mapping[str, int], terms: Sequence[str]
) -> tuple[np.ndarray, int]:
    """The facts, with a `type` fact for each superclass, and the number of dropped triples.

    In a file in which no class has an instance, the class hierarchy is the data and is kept.
    """
    subjects, predicates, objects = triples.T

    def mark_ids(ids: np.ndarray | list[int]) -> np.ndarray:
        marks = np.zeros(len(terms), bool)
        marks[ids] = True
        return marks

    def mark_prefixes(ids: np.ndarray, prefixes: str | tuple[str, ...]) -> np.ndarray:
        """Whether each of `ids` is a term that starts with one of `prefixes`."""
        distinct = np.flatnonzero(mark_ids(ids)).tolist()
        return mark_ids([index for index in distinct if terms[index].startswith(prefixes)])[ids]

    is_type = predicates == term_ids.get(TYPE, -1)
    is_subclass = predicates == term_ids.get(SUBCLASS_OF, -1)
    is_axiom = mark_prefixes(predicates, (*_SCHEMA_PREDICATES, DIRECT_CLAIM))
    is_axiom &= ~mark_prefixes(predicates, _INSTANCE_PREDICATES)
    is_universal = mark_ids([term_ids[x] for x in _UNIVERSAL_CLASSES if x in term_ids])[objects]
    is_axiom[is_type] = mark_prefixes(objects[is_type], _METACLASSES) & ~is_universal[is_type]
    is_schema = mark_ids(subjects[is_axiom]) | mark_ids(predicates) | mark_ids(objects[is_type])
    # A class may have facts of its own, but everything said of a property or an ontology is schema.
    is_header = is_type & (objects == term_ids.get(f"{OWL}Ontology", -1))
    is_header |= predicates == term_ids.get(DIRECT_CLAIM, -1)
    is_dropped = is_axiom | (is_type & is_universal)
    is_dropped |= (mark_ids(subjects[is_header]) | mark_ids(predicates))[subjects]
    is_dropped |= is_schema[subjects] & mark_prefixes(predicates, _ANNOTATION_NAMESPACES) & ~is_type

    # Restrictions and lists are trees of blank nodes under a dropped triple.
    is_blank = np.fromiter((term.startswith(BLANK_PREFIX) for term in terms), bool, len(terms))
    blank_rows = collections.defaultdict(list)
    pending = objects[is_dropped & is_blank[objects]].tolist()
    for row in np.flatnonzero(is_blank[subjects]).tolist() if pending else ():
        blank_rows[int(subjects[row])].append(row)
    while pending:
        rows = blank_rows.pop(pending.pop(), [])
        is_dropped[rows] = True
        pending += objects[rows].tolist()

    is_subclass &= ~(is_blank[subjects] | is_blank[objects] | is_universal)
    type_facts = triples[is_type & ~is_dropped]
    if not len(type_facts):
        is_dropped &= ~is_subclass
    inherited = _inherit_types(type_facts, triples[is_subclass, ::2].tolist())
    return np.concatenate([triples[~is_dropped], *inherited]), int(is_dropped.sum())


def _inherit_types(type_facts: np.ndarray, subclass_pairs: Iterable[list[int]]) -> list[np.ndarray]:
    """For each class and each of its ancestors, the `type` facts of the class's instances."""
    parents = collections.defaultdict(list)
    for child, parent in subclass_pairs:
        parents[child].append(parent)
    type_facts = type_facts[np.argsort(type_facts[:, 2])]
    classes, starts = np.unique(type_facts[:, 2], return_index=True)
    inherited = []
    for class_id, facts in zip(classes.tolist(), np.split(type_facts, starts[1:]), strict=False):
        ancestors, pending = {class_id}, list(parents[class_id])
        while pending:
            if (ancestor := pending.pop()) not in ancestors:
                ancestors.add(ancestor)
                pending += parents[ancestor]
                inherited.append(np.insert(facts[:, :2], 2, ancestor, axis=1))
    return inherited
