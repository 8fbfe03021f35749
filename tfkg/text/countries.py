"""The embedded graph: facts from the `countryinfo` package, with CLDR's names from Babel."""

from typing import Any

import babel
import countryinfo


def load_country_facts() -> list[tuple[str, str, str]]:
    """The sorted (country, relation, value) facts. `area` is in square kilometres."""
    english = babel.Locale("en")
    countries: dict[str, dict] = {}
    for country in countryinfo.all_countries():
        info: dict[str, Any] = dict(country.info())
        if info.get("capital"):
            countries.setdefault(info["ISO"]["alpha3"], info)
    names = {code: info["name"] for code, info in countries.items()}
    facts = []
    for info in countries.values():
        objects = {
            "capital": info["capital"],
            "region": info.get("region"),
            "subregion": info.get("subregion"),
            "borders": map(names.get, info.get("borders") or []),
            "currency": map(english.currencies.get, info.get("currencies") or []),
            "language": map(english.languages.get, info.get("languages") or []),
            "demonym": info.get("demonym"),
            "calling_code": info.get("callingCodes"),
            "population": _format_number(info.get("population")),
            "area": _format_number(info.get("area")),
        }
        for relation, values in objects.items():
            value_list = [values] if isinstance(values, str) else values or []
            facts += [(info["name"], relation, value) for value in value_list if value]
    return sorted(set(facts))


def _format_number(value: float | None) -> str | None:
    """A plain decimal, or None for a missing or non-positive `value`."""
    return f"{value:.12g}" if value and value > 0 else None
