"""Migration of skops files from scikit-learn 1.9 to 1.10, which cannot read some of them.

A skops file is a zip of arrays and of `schema.json`, which describes the objects.
"""

import json
import re
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import numpy as np

type Node = dict[str, Any]

_SCHEMA_FILE = "schema.json"
_VERSION_1_9 = re.compile(rb'"_sklearn_version": \{[^{}]*"content": "\\"1\.9\.')
_CATEGORICAL_ATTRIBUTES = (
    "categorical_features",
    "is_categorical_",
    "_categorical_counts",
    "_categorical_encoder",
    "_preprocessor",
)


def migrate_estimator(content: bytes) -> bytes:
    """Return the skops file `content`, rewritten for scikit-learn 1.10 if 1.9 saved it."""
    with ZipFile(BytesIO(content)) as archive:
        if not _VERSION_1_9.search(archive.read(_SCHEMA_FILE)):
            return content
        migrator = _ArchiveMigrator({name: archive.read(name) for name in archive.namelist()})
    schema = json.loads(migrator.contents[_SCHEMA_FILE], object_hook=migrator.migrate_node)
    migrator.contents[_SCHEMA_FILE] = json.dumps(schema).encode()
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for name, file_content in migrator.contents.items():
            archive.writestr(name, file_content)
    return buffer.getvalue()


class _ArchiveMigrator:
    """Rewrites schema nodes, and adds their new arrays to `contents`, keyed by file name."""

    def __init__(self, contents: dict[str, bytes]) -> None:
        self.contents = contents

    def migrate_node(self, node: Node) -> Node:
        """Update the schema `node` in place for scikit-learn 1.10, and return it."""
        match node.get("__loader__"), node.get("__module__"), node.get("__class__"):
            case "TreeNode", _, _:
                self._mark_splits_as_numerical(node)
            case "ObjectNode", "sklearn.tree._classes" | "sklearn.ensemble._forest", _:
                for name in _CATEGORICAL_ATTRIBUTES:
                    _set_attribute(
                        node,
                        name,
                        _create_builtin_node("str", "JsonNode", content="null", is_json=True),
                    )
            case "ObjectNode", _, "SplineTransformer":
                # 1.10 skips the features that this mask marks, and 1.9 skipped none.
                if feature_count := node["content"]["content"].get("n_features_in_"):
                    is_skipped = np.zeros(int(feature_count["content"]), dtype=bool)
                    _set_attribute(node, "_unique_knot_mask", self._add_array(is_skipped))
            case "ObjectNode", _, "PassiveAggressiveRegressor":
                node["__module__"] = "sklearn.linear_model._stochastic_gradient"
                node["__class__"] = "SGDRegressor"  # the replacement, which predicts identically
        return node

    def _mark_splits_as_numerical(self, tree: Node) -> None:
        from sklearn.tree._tree import NODE_DTYPE

        state = tree["content"]["content"]
        arguments = tree["__reduce__"]["args"]["content"]
        old_nodes = np.load(BytesIO(self.contents[state["nodes"]["file"]]), allow_pickle=False)
        nodes = np.zeros(len(old_nodes), NODE_DTYPE)
        nodes[list(old_nodes.dtype.names)] = old_nodes
        nodes["split_kind"][nodes["left_child"] < 0] = -1  # a leaf
        state["nodes"] = self._add_array(nodes)
        category_counts = np.full(int(arguments[0]["content"]), -1, dtype=np.intp)
        arguments.append(self._add_array(category_counts))

    def _add_array(self, array: np.ndarray) -> Node:
        name = f"migrated-{len(self.contents)}.npy"
        np.save(buffer := BytesIO(), array, allow_pickle=False)
        self.contents[name] = buffer.getvalue()
        header = {"__class__": "ndarray", "__module__": "numpy", "__loader__": "NdArrayNode"}
        return header | {"type": "numpy", "file": name}


def _create_builtin_node(name: str, loader: str, **fields: Any) -> Node:
    return {"__class__": name, "__module__": "builtins", "__loader__": loader, **fields}


def _set_attribute(estimator: Node, name: str, value: Node) -> None:
    attributes = estimator["content"]
    attributes["content"][name] = value
    attributes["key_types"]["content"].append(_create_builtin_node("str", "TypeNode"))
