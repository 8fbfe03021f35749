import re

from tfkg.text.countries import load_country_facts


def test_population_and_area_are_plain_decimals():
    facts = load_country_facts()
    assert ("Peru", "capital", "Lima") in facts
    for relation, largest in [("population", {"China", "India"}), ("area", {"Russia"})]:
        values = {subject: value for subject, name, value in facts if name == relation}
        assert len(values) > 200
        assert all(re.fullmatch(r"\d+(\.\d+)?", value) for value in values.values())
        assert max(values, key=lambda subject: float(values[subject])) in largest
