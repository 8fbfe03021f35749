"""Names, literals and ontologies in RDF files."""

import pytest

from tests.text.test_graph_files import EXPECTED_FACTS, read_facts
from tfkg.errors import UserError
from tfkg.text.graph_files import read_graph

PREFIXES = """\
@prefix : <http://example.org/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
"""
FILMS = """\
:q1 rdfs:label "Die fabelhafte Welt"@de, "Ame\u0301lie"@en ; :p1 :q2 .
:q2 rdfs:label "Paris, France" . :p1 rdfs:label "set_in" .
:Heat :p1 "L.A." ; :year 1995 .
"""


@pytest.fixture
def write_turtle(write_file):
    return lambda text: write_file("kb.ttl", PREFIXES + text)


def test_labels_name_nodes_and_relations(write_file):
    path = write_file("kb.ttl.gz", "\ufeff" + (PREFIXES + FILMS).replace("\n", "\r\n"))
    assert read_facts(path) == EXPECTED_FACTS
    graph = read_graph(path)
    assert graph.aliases == [(graph.entities.index("Amélie"), "Die fabelhafte Welt")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<alice> <knows> <bob> .", ("alice", "knows", "bob")),
        (r":Acme_Inc\. :industry :Tools .", ("Acme_Inc.", "industry", "Tools")),
        (':a :b "007"^^xsd:integer .', ("a", "b", "007")),
        (':a :b "1.10"^^xsd:double .', ("a", "b", "1.10")),
        (":a :b +1.10 .", ("a", "b", "+1.10")),
        (':a :b "2020-01-01T10:00:00Z"^^xsd:dateTime .', ("a", "b", "2020-01-01T10:00:00Z")),
        (
            "<http://x.org/r/Night_Shift_24/7> :b <http://x.org/r/Star_Trek:_Voyager> .",
            ("Night_Shift_24/7", "b", "Star_Trek:_Voyager"),
        ),
        (r":AC\/DC :b <http://x.org/C#> .", ("AC/DC", "b", "C#")),
        ("<http://example.org/person/Ann> :b :Z%C3%BCrich .", ("Ann", "b", "Zürich")),
        ("<urn:x:a> <http://x.org/v#b> [] .", ("a", "b", "unnamed")),
        (
            """:Q1 rdfs:label "Peru" ; <http://x.org/prop/direct/P36> :Lima .
            :P36 rdfs:label "capital" ; :created 2013 ;
                <http://wikiba.se/ontology#directClaim> <http://x.org/prop/direct/P36> .""",
            ("Peru", "capital", "Lima"),
        ),
    ],
)
def test_a_statement_gives_one_fact_with_the_expected_names(write_turtle, text, expected):
    assert read_facts(write_turtle(text)) == {expected}


def test_an_iri_and_a_literal_with_one_name_are_two_entities(write_turtle):
    graph = read_graph(write_turtle("<http://example.org/film/3> :rating 3 ."))
    assert (graph.entities, graph.is_literal.tolist()) == (["3", "3"], [False, True])
    assert graph.facts.tolist() == [[0, 0, 1]]


def test_nodes_and_relations_with_one_name_stay_distinct(write_turtle):
    path = write_turtle(
        """:a rdfs:label "Paris" ; a :City . :b rdfs:label "Paris" ; :type "town" .
        <http://x.org/film/3> <http://x.org/v1/in> <http://x.org/city/3> ;
            <http://x.org/v2/in> :b ."""
    )
    assert read_facts(path) == {
        ("Paris (a)", "type", "City"),
        ("Paris (b)", "example.org/type", "town"),
        ("3 (film)", "v1/in", "3 (city)"),
        ("3 (film)", "v2/in", "Paris (b)"),
    }
    assert sorted(alias for _, alias in read_graph(path).aliases) == ["3", "3", "Paris", "Paris"]


def test_ontology_statements_are_dropped_and_superclasses_are_inherited(write_turtle, caplog):
    path = write_turtle(
        """<http://example.org/> a owl:Ontology ; :version 2 .
        :Dog a owl:Class ; rdfs:comment "A dog" ; :legs 4 ; rdfs:subClassOf :Pet ,
            [ a owl:Restriction ; owl:oneOf ( :Rex ) ] .
        :Pet rdfs:subClassOf :Animal . :Animal rdfs:subClassOf :Pet , owl:Thing .
        :owns rdfs:domain :Person ; rdfs:comment "Has" .
        :Rex a :Dog , owl:NamedIndividual ; rdfs:comment "Barks" . :Ann :owns :Rex ."""
    )
    assert read_facts(path) == {
        *(("Rex", "type", name) for name in ("Dog", "Pet", "Animal")),
        ("Rex", "comment", "Barks"),
        ("Dog", "legs", "4"),
        ("Ann", "owns", "Rex"),
    }
    assert "skipped 16 statement(s) about classes and properties" in caplog.text


def test_a_taxonomy_without_instances_is_kept(write_turtle):
    path = write_turtle(":Dog a owl:Class ; rdfs:subClassOf :Pet .")
    assert read_facts(path) == {("Dog", "subClassOf", "Pet")}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("kb.ttl", PREFIXES + FILMS + ":a :b .", "kb.ttl:7: not valid RDF"),
        ("kb.nt", "<urn:a> <urn:b> <urn:c> .\n<urn:a> oops .\n", "kb.nt:2: not valid RDF"),
        ("kb.ttl", PREFIXES, "kb.ttl holds no facts"),
        ("kb.ttl", PREFIXES + ':a :b "" .', "kb.ttl holds no facts"),
    ],
)
def test_a_malformed_file_names_its_line(write_file, name, text, message):
    with pytest.raises(UserError, match=message):
        read_graph(write_file(name, text))
