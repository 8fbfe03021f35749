"""Generates two invented data sets: a veterinary clinic's tables and a graph of software packages.

The questions in `qa_probes/unseen_*_test.tsv` name these entities. Another `RANDOM_SEED` may
give some of them an empty answer or a tie.
"""

import csv
import datetime
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

RANDOM_SEED = 0
NAMESPACE = "http://example.org/software/"

_OWNERS = (
    "Irene Novak,Tom Alder,Grace Okafor,Felix Marsh,Dana Whitlock,Ravi Menon,Elsa Lindgren,"
    "Hugo Ferreira,Nina Petrov,Sam Calloway,Yara Mansour,Colin Drake,Bea Romano,Walter Finch"
).split(",")
_VETS = "Hana Sato,Omar Haddad,Lucy Brandt,Peter Quinn,Alma Reyes,Victor Osei".split(",")
_PETS = (
    "Biscuit Pepper Waffles Mochi Clover Ziggy Nacho Juniper Rocco Tilly Bramble Otis Maple Gizmo "
    "Pickles Luna Bandit Hazel Scout Olive Rufus Poppy Django Willow Bruno Peanut Cleo Moose "
    "Saffron Tango Pixel Barney"
).split()
_SPECIES = {
    "dog": (("Beagle", "Labrador", "Poodle", "Boxer"), 8.0, 42.0),
    "cat": (("Siamese", "Persian", "Maine Coon"), 2.5, 8.0),
    "rabbit": (("Rex", "Lionhead"), 1.0, 3.0),
    "parrot": (("Macaw", "Cockatoo"), 0.4, 1.3),
}
"""By species: breeds, minimum weight and maximum weight."""
_TOWNS = ("Millbrook", "Ashford", "Eastwick", "Redcliff")
_SPECIALTIES = ("surgery", "dentistry", "dermatology")
_REASONS = ("vaccination", "checkup", "injury", "infection", "dental cleaning")

_PACKAGES = (
    "Basalt Quillon Fennel Gimbal Marlin Tarnish Obelisk Nettle Halyard Cinder Lattice Plover "
    "Drizzle Kestrel Mortar Juncture Vellum Tundra Wicket Umber Sorrel Rivet Pumice Osprey "
    "Ingot Gossamer Flint Eddy Sprocket Zephyr"
).split()
_DEVELOPERS = (
    "Carlos Vega,Priya Raman,Jonas Weber,Mei Chen,Tariq Bello,Anna Kowalski,Liam Doyle,"
    "Sofia Costa,Noor Aziz,Erik Holm,Keiko Mori,Ben Adler"
).split(",")
_COMPANIES = ("Brightforge", "Nimbus Labs", "Oakline Systems", "Vantage Works")
_LANGUAGES = ("Rust", "Python", "Haskell", "Java")
_LICENSES = ("MIT", "Apache-2.0", "GPL-3.0")


def write_clinic_tables(output_directory: Path) -> None:
    """Writes `owners.csv`, `vets.csv`, `pets.csv` and `visits.csv`."""
    generator = random.Random(RANDOM_SEED)
    owners = [
        (owner_id, *name.split(), generator.choice(_TOWNS))
        for owner_id, name in enumerate(_OWNERS, 1)
    ]
    vets = [
        (
            vet_id,
            name,
            _SPECIALTIES[vet_id % len(_SPECIALTIES)],
            _sample_date(generator, 2008, 2021),
            generator.randrange(60_000, 120_000, 100),
        )
        for vet_id, name in enumerate(_VETS, 1)
    ]
    pets = []
    for pet_id, name in enumerate(_PETS, 101):
        (species,) = generator.choices(list(_SPECIES), weights=(4, 3, 1, 1))
        breeds, min_weight, max_weight = _SPECIES[species]
        breed, weight = generator.choice(breeds), generator.uniform(min_weight, max_weight)
        birth_date, owner = _sample_date(generator, 2010, 2021), generator.choice(owners)
        pets.append((pet_id, name, species, breed, f"{weight:.2f}", birth_date, owner[0]))
    visits = [
        (
            visit_id,
            generator.choice(pets[:-3])[0],  # The last three pets have no visits.
            generator.choice(vets)[0],
            _sample_date(generator, 2022, 2024),
            generator.choice(_REASONS),
            f"{generator.uniform(25, 400):.2f}",
        )
        for visit_id in range(5001, 5121)
    ]
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, header, rows in (
        ("owners", "owner_id first_name last_name town", owners),
        ("vets", "vet_id vet_name specialty hire_date salary", vets),
        ("pets", "pet_id name species breed weight_kg birth_date owner_id", pets),
        ("visits", "visit_id pet_id vet_id visit_date reason fee", visits),
    ):
        _write_csv(output_directory / f"{name}.csv", header.split(), rows)


def write_software_graph(output_directory: Path) -> None:
    """Writes `kb.ttl`. A package depends only on earlier members of `_PACKAGES`."""
    generator = random.Random(RANDOM_SEED)
    lines = [
        f"@prefix ex: <{NAMESPACE}> .",
        "@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .",
        "@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .",
    ]

    def add_node(name: str, class_name: str, properties: Iterable[str] = ()) -> None:
        parts = [f"{_format_node(name)} a ex:{class_name}", f'rdfs:label "{name}"', *properties]
        lines.append(" ;\n    ".join(parts) + " .")

    for name in _LANGUAGES:
        add_node(name, "ProgrammingLanguage")
    years = generator.sample(range(1985, 2015), len(_COMPANIES))
    for name, year in zip(_COMPANIES, years, strict=True):
        add_node(name, "Company", [f"ex:foundingYear {year}"])
    for index, name in enumerate(_DEVELOPERS):
        mentees = _DEVELOPERS[2 * index + 1 : 2 * index + 3]
        employer = f"ex:worksFor {_format_node(generator.choice(_COMPANIES))}"
        add_node(name, "Developer", [employer, *_format_links("mentors", mentees)])
    for index, name in enumerate(_PACKAGES):
        dependency_count = generator.randint(1, 3) if index >= 4 else 0
        dependencies = generator.sample(_PACKAGES[: index // 2 + 1], dependency_count)
        maintainers = generator.sample(_DEVELOPERS, generator.randint(1, 2))
        properties = [
            f"ex:writtenIn ex:{generator.choice(_LANGUAGES)}",
            f'ex:license "{generator.choice(_LICENSES)}"',
            f'ex:releaseDate "{_sample_date(generator, 2014, 2023)}"^^xsd:date',
            f"ex:downloads {generator.randrange(500, 100_000)}",
            *_format_links("maintainer", maintainers),
            *_format_links("dependsOn", dependencies),
        ]
        add_node(name, "Package", properties)
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / "kb.ttl").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _sample_date(generator: random.Random, first_year: int, last_year: int) -> str:
    first_day, last_day = datetime.date(first_year, 1, 1), datetime.date(last_year, 12, 31)
    ordinal = generator.randint(first_day.toordinal(), last_day.toordinal())
    return datetime.date.fromordinal(ordinal).isoformat()


def _format_node(name: str) -> str:
    return f"ex:{name.replace(' ', '_')}"


def _format_links(predicate: str, names: Iterable[str]) -> list[str]:
    return [f"ex:{predicate} {_format_node(name)}" for name in names]


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
