from tfkg.ops.suggestions import format_suggestion, suggest_names


def test_near_names_are_ranked_ignoring_case_and_accents():
    assert suggest_names("titn", ["Io", "Triton", "TITÁN", "Triton"]) == ["TITÁN", "Triton"]


def test_a_distant_or_empty_name_gets_no_suggestion():
    assert format_suggestion("Saturn", ["Io"]) == format_suggestion("?", ["!"]) == ""
