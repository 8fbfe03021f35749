"""Error messages for the statuses of the signatures."""

from tfkg.ops.status_messages import format_status

STATUS_MESSAGES = {
    "malformed": "a record is `field[value], ...` or `subject|relation|object` lines",
    "too_many_facts": "a record has at most 64 facts",
    "unknown_act": "training saw no such dialogue act",
    "unknown_field": "training saw no such field",
    "unknown_value": "training saw no words for this value",
    "repeated_field": "a field has two values, and never did in training",
    "malformed_template": "a brace has no partner",
    "template_mismatch": "the template names a field or wording that the record lacks",
    "template_incomplete": "the template leaves out a fact; add its slot or a gap (...)",
    "cannot_fill": "the search found no text that states every fact",
    "invalid_temperature": "the temperature must be finite and at least 0",
}


def explain_status(status: str, detail: str) -> str:
    """The message for `status`, in which `detail` is the `error_detail` output."""
    if status == "unknown_field" and " ~ " in detail:
        name, _, known_name = detail.rpartition(" ~ ")
        return f"{status}: training saw no field '{name}'; did you mean '{known_name}'?"
    return format_status(status, STATUS_MESSAGES, detail)
