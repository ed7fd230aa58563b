"""Copying the package into a saved model, under a name that depends on its contents."""

import re
from hashlib import sha256
from pathlib import Path

import cicy_mlflow

_LOADER_PATH = Path("tracking", "model_loader.py")
# Inference needs none of these layers, and each file costs a request to a tracking server.
_EXCLUDED_PACKAGES = {
    "algorithms",
    "api",
    "cli",
    "config",
    "evaluation",
    "topology",
    "training",
    "workflows",
}


def write_renamed_package(output_directory: Path) -> tuple[Path, str]:
    """Write the copy into `output_directory`, and return its path and its loader's module name."""
    root = Path(cicy_mlflow.__file__).parent
    paths = sorted(
        path.relative_to(root) for path in [*root.rglob("*.py"), *root.rglob("*.csv.gz")]
    )
    contents = {p: (root / p).read_bytes() for p in paths if p.parts[0] not in _EXCLUDED_PACKAGES}
    name = f"cicy_model_{sha256(b''.join(contents.values())).hexdigest()[:12]}"
    for relative_path, content in contents.items():
        if relative_path.suffix == ".py" and relative_path != _LOADER_PATH:
            content = re.sub(rb"\bcicy_mlflow\b", name.encode(), content)
        destination = output_directory / name / relative_path
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.write_bytes(content)
    return output_directory / name, ".".join([name, *_LOADER_PATH.with_suffix("").parts])
