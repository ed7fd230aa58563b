from cicy_mlflow.models.legacy.format_2 import migrate_format_2

FIELDS = {
    "targets": {"name": "both", "columns": ["h11", "h21"], "kind": "whole"},
    "rounding": [[0.5, -1.0, 2.0], [0.3, -3.0, 4.0]],
}


def test_rounding_becomes_offsets_and_curves():
    fields = migrate_format_2(FIELDS)
    assert fields.keys() == {"targets", "offsets", "confidence_curves"}
    assert fields["offsets"] == [0.5, 0.3]
    assert fields["confidence_curves"] == [[2.0, -1.0, 0.0], [4.0, 0.0, -3.0]]


def test_each_target_gets_the_kind():
    outputs = migrate_format_2(FIELDS)["targets"]["outputs"]
    assert outputs == [
        {"name": name, "kind": "whole", "categories": [], "column": ""} for name in ("h11", "h21")
    ]
