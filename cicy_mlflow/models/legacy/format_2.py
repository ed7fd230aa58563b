"""Migration of model format 2, which has a separate confidence curve for each target."""

from typing import Any

import numpy as np

from cicy_mlflow.models.legacy.format_3 import migrate_format_3


def migrate_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Return `fields`, the entries of a card.json in format 2, converted to the current format."""
    offsets, slopes, intercepts = zip(*fields["rounding"], strict=True)
    curves = np.column_stack([intercepts, np.diag(slopes)]).tolist()
    unchanged = {name: value for name, value in fields.items() if name != "rounding"}
    return migrate_format_3(unchanged | {"offsets": list(offsets), "confidence_curves": curves})
