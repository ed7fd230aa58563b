"""Migration of model format 3, in which all the targets of a model have one kind."""

from typing import Any


def migrate_format_3(fields: dict[str, Any]) -> dict[str, Any]:
    """Return `fields`, the entries of a card.json in format 3, converted to the current format."""
    targets = fields["targets"]
    outputs = [
        {"name": name, "kind": targets["kind"], "categories": [], "column": ""}
        for name in targets["columns"]
    ]
    return fields | {"targets": {"name": targets["name"], "outputs": outputs}}
