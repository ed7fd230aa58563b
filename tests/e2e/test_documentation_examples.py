"""The Python examples of the manual and the docstrings, which use the full catalogs."""

import doctest
from importlib import import_module

import pytest

from tests.support.paths import PROJECT_ROOT


def test_manual_examples_pass():
    path = PROJECT_ROOT / "docs" / "exact-values.md"
    results = doctest.testfile(str(path), module_relative=False, encoding="utf-8")
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("module_name", ["geometry", "datasets", "scoring", "training"])
def test_docstring_examples_pass(module_name):
    results = doctest.testmod(import_module(f"cicy_mlflow.api.{module_name}"))
    assert results.attempted > 0
    assert results.failed == 0
