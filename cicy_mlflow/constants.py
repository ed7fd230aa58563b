"""User-facing names. The module imports nothing, so help text can list them without delay."""

THREEFOLD_CATALOGS = ("original", "favourable")
FOURFOLDS = "fourfolds"
BUILT_IN_CATALOGS = (*THREEFOLD_CATALOGS, FOURFOLDS)

BUILT_IN_TARGETS = ("h11", "h21", "h31", "h22", "both", "all", "favourable")

INPUT_FORMATS = (
    "table", "csv", "markdown", "json", "jsonl", "lists", "mathematica", "latex", "blocks", "rows",
)  # fmt: skip
EXTENSION_BY_OUTPUT_FORMAT = {
    "table": ".txt",
    "csv": ".csv",
    "jsonl": ".jsonl",
    "json": ".json",
    "markdown": ".md",
    "latex": ".tex",
    "mathematica": ".m",
}

# Reserved output column names. A target cannot have a name in MODEL_COLUMNS, and a user catalog
# cannot have a name in either tuple, because each adds a column under its name.
MODEL_COLUMNS = (
    "id", "hash", "ambient", "matrix", "manifold", "euler", "learned", "in_domain", "confidence",
    "agrees", "seen", "product", "proved", "dimension", "block",
)  # fmt: skip
EXACT_COLUMNS = (
    "listed", "match", "matched_by", "diamond", "spanned_classes", "intersections", "c2",
    "reduced", "other_listed", "fibrations",
)  # fmt: skip
