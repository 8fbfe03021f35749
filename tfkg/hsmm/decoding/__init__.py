"""From a record, and optionally a template, to a text."""
