"""Gives RDF terms readable names."""

import collections
import re
import unicodedata
import urllib.parse
from collections.abc import Iterable, Mapping, Sequence

from tfkg.text.database import TYPE_RELATION
from tfkg.text.ontology import BLANK_PREFIX, TYPE

LITERAL_PREFIX = '"'
BLANK_NAME = "unnamed"
MIN_NAMESPACE_RATIO = 4
"""A path with several IRIs is part of their names if its parent has this many times more."""
_LOWER_CASE_WORD = re.compile(r"[a-z][a-z0-9_.-]*|")


def clean_text(text: str) -> str:
    """`text` with composed accents, and one space for each run of whitespace."""
    return " ".join(unicodedata.normalize("NFC", text).split())


class Namer:
    """Names a term by its best label, or else by the part of its IRI after the namespace.

    Args:
        terms: By id: an IRI, or a blank node or literal with its prefix.
        labels: By term id, best first.
        namespaces: The IRIs of the declared prefixes.
        instances: The terms of the entities that are not classes. They show which paths are
            namespaces, as `resource/` is and `resource/AC/` is not.
    """

    def __init__(
        self,
        terms: Sequence[str],
        labels: Mapping[int, list[str]],
        namespaces: set[str],
        instances: Iterable[str],
    ) -> None:
        self._terms, self._labels, self._namespaces = terms, labels, namespaces
        self._path_counts = collections.Counter(
            term.rstrip("/").rpartition("/")[0] for term in instances if term[0] != LITERAL_PREFIX
        )
        self._path_namespaces: dict[str, str] = {}

    def name_entities(self, term_ids: list[int]) -> tuple[list[str], list[tuple[int, str]]]:
        """The names, and (index into `term_ids`, alias) pairs.

        Nodes that would share a name become `Paris (Q90)` and `Paris (Q830149)`. A literal is
        named by its text, even if a node has that name.
        """
        names = list(map(self._get_name, term_ids))
        aliases = [
            (index, alias)
            for index, term_id in enumerate(term_ids)
            for alias in self._labels.get(term_id, ())
            if alias != names[index]
        ]
        for index, qualifier in self._qualify_duplicates(term_ids, names):
            aliases.append((index, names[index]))
            names[index] = f"{names[index]} ({qualifier})"
        return names, aliases

    def name_relations(self, term_ids: list[int]) -> list[str]:
        """Distinct names, such as `ontology/name` and `property/name`. `rdf:type` is `type`."""
        is_type = [self._terms[term_id] == TYPE for term_id in term_ids]
        names = [
            TYPE_RELATION if is_type[index] else self._get_name(term_id)
            for index, term_id in enumerate(term_ids)
        ]
        for index, qualifier in self._qualify_duplicates(term_ids, names):
            if not is_type[index]:
                names[index] = f"{qualifier}/{names[index]}"
        return names

    def _get_name(self, term_id: int) -> str:
        term = self._terms[term_id]
        if term[0] == LITERAL_PREFIX:
            return term[1:]
        if term_id in self._labels:
            return self._labels[term_id][0]
        return BLANK_NAME if term.startswith(BLANK_PREFIX) else self._split_iri(term)[1]

    def _qualify_duplicates(self, term_ids: list[int], names: list[str]) -> list[tuple[int, str]]:
        """The index of each node that shares its name, and the shortest distinguishing text."""
        name_counts = collections.Counter(names)
        groups: dict[str, dict[int, str]] = collections.defaultdict(dict)
        for index, name in enumerate(names):
            if (
                name_counts[name] > 1
                and (term := self._terms[term_ids[index]])[0] != LITERAL_PREFIX
            ):
                groups[name][index] = term
        qualified: list[tuple[int, str]] = []
        for name, group in groups.items():
            if len(group) > 1:
                options = [self._list_qualifiers(x, n) for n, x in enumerate(group.values(), 1)]
                *shorter, longest = zip(*options, strict=True)
                distinct = sorted(
                    (x for x in shorter if len(set(x)) == len(x)), key=lambda x: name in x
                )
                qualifiers = distinct[0] if distinct else longest
                qualified += zip(group, qualifiers, strict=True)
        return qualified

    def _list_qualifiers(self, term: str, number: int) -> tuple[str, str, str]:
        if term.startswith(BLANK_PREFIX):
            return str(number), str(number), str(number)
        namespace, local_name = self._split_iri(term)
        return local_name, re.split("[/:]", namespace.rstrip("/#:"))[-1] or term, term

    def _split_iri(self, iri: str) -> tuple[str, str]:
        """The namespace and the decoded local name."""
        iri = iri.rstrip("/")
        namespace, mark, local_name = iri.rpartition("#")
        if not (mark and local_name):
            path, mark, local_name = iri.rpartition("/")
            if mark:
                namespace = self._find_namespace(path)
                local_name = iri[len(namespace) + 1 :]
            else:
                namespace, _, local_name = iri.rpartition(":")
        return namespace, clean_text(urllib.parse.unquote(local_name)) or iri

    def _find_namespace(self, path: str) -> str:
        """`path`, or an ancestor if the rest of `path` is the start of a name with slashes."""
        if path not in self._path_namespaces:
            own_count = self._path_counts[path]
            min_count = 1 if own_count <= 1 else MIN_NAMESPACE_RATIO * own_count
            namespace = ancestor = path
            while f"{ancestor}/" not in self._namespaces:
                ancestor, _, segment = ancestor.rpartition("/")
                if _LOWER_CASE_WORD.fullmatch(segment) or ancestor.endswith(":/"):
                    break
                is_declared = own_count <= 1 and f"{ancestor}/" in self._namespaces
                if is_declared or self._path_counts[ancestor] >= min_count:
                    namespace = ancestor
                    break
            self._path_namespaces[path] = namespace
        return self._path_namespaces[path]
