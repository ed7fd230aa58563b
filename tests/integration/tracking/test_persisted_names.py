"""Names in stores and outboxes. Changing one breaks stored data, so never edit these literals."""

import json
import re
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import pytest
import yaml

import cicy_mlflow
from cicy_mlflow.tracking.model_uri import format_model_name
from cicy_mlflow.workflows.train.staging import StagingArea
from tests.integration.tracking.helpers import get_model_id
from tests.support.tracking import create_template_store


@pytest.fixture
def run_data(populated_client, versions):
    return populated_client.get_run(versions.best.run_id).data


@pytest.fixture
def model_directory(populated_client, versions):
    model_id = get_model_id(populated_client, versions.best)
    return Path(populated_client.get_logged_model(model_id).artifact_location)


@pytest.fixture(scope="module")
def staging_directory(empty_store_path, tmp_path_factory, fast_params):
    """The outbox directory of a run that was interrupted after its evaluation."""
    with (
        create_template_store(empty_store_path, tmp_path_factory) as store_path,
        patch("cicy_mlflow.workflows.train.run.publish_model", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        cicy_mlflow.train("linear", **fast_params)
    (directory,) = (store_path.parent / "home" / "outbox").iterdir()
    return directory


@pytest.fixture(scope="module")
def manifest(staging_directory):
    return json.loads((staging_directory / "manifest.json").read_text())


def test_run_tags(run_data, versions):
    tags = {name: value for name, value in run_data.tags.items() if name.startswith("cicy.")}
    assert re.fullmatch(r"[0-9a-f]{64}", tags.pop("cicy.fingerprint"))
    assert re.fullmatch(r"small-[0-9a-f]{8}", tags.pop("cicy.dataset"))
    assert re.fullmatch(r"[0-9a-f]{16}", tags.pop("cicy.test_digest"))
    assert re.fullmatch(r"runs:/\w{32}/dataset/small.jsonl", tags.pop("cicy.dataset_copy"))
    assert re.fullmatch(r"python==3\S+( [\w-]+==\S+)+", tags.pop("cicy.libraries"))
    assert tags.pop("cicy.version") == cicy_mlflow.__version__
    assert tags == {
        "cicy.has_code": "False",
        "cicy.searched": "rounding",
        "cicy.job": "train",
        "cicy.default_split": "True",
        "cicy.outputs": "h11",
        "cicy.kind": "whole",
        "cicy.registers": "True",
        "cicy.model": f"models:/{versions.name}/2",
    }


def test_resolved_params(run_data):
    expected_names = """
        dataset dataset_checksum field input_format order target
        split split_seed groups outliers threshold train_fraction seed max_rows repeats
        features n_iter folds rounding curve baseline_fallback
        penalty alpha l1_ratio fit_intercept normalise positive
    """
    assert {f"resolved.{name}" for name in expected_names.split()} <= run_data.params.keys()


def test_registered_name(run_data, versions):
    assert versions.name == f"cicy-linear-{run_data.tags['cicy.dataset']}-h11"
    assert format_model_name("inception", "original", "h21") == "cicy-inception-original-h21"


def test_alias(populated_client, versions):
    assert list(populated_client.get_registered_model(versions.name).aliases) == ["champion"]


def test_version_tags(populated_client, versions):
    assert populated_client.get_model_version(versions.name, "2").tags == {
        "val_accuracy": str(versions.best.metrics["val_accuracy_h11"]),
        "default_split": "True",
        "split": "manifold 0 keep signature",
        "train_fraction": "0.8",
        "seed": "0",
        "has_code": "False",
    }


def test_mlmodel_keys(model_directory):
    mlmodel = yaml.safe_load((model_directory / "MLmodel").read_text())
    flavor = mlmodel["flavors"]["python_function"]
    assert mlmodel["metadata"] == {"cicy_format_version": 4}
    assert flavor["data"] == "data/bundle"
    assert re.fullmatch(r"cicy_model_\w{12}\.tracking\.model_loader", flavor["loader_module"])


def test_loader_of_earlier_models(model_directory):
    load_pyfunc = resolve_name("cicy_mlflow.tracking.adapter:_load_pyfunc")
    model = load_pyfunc(str(model_directory / "data" / "bundle"))
    assert model.predict([[5]])["h21_exact"].tolist() == [101]


def test_outbox_file_names(staging_directory):
    expected = {"artifacts", "bundle", "manifest.json", "members.json", "val_raw.npy"}
    assert {path.name for path in staging_directory.iterdir()} == expected


def test_checkpoint_path(working_directory):
    run_id = "a" * 32
    expected = working_directory / "home" / "outbox" / run_id / "checkpoint-0123456789abcdef.npz"
    assert StagingArea(run_id).get_checkpoint_path("0123456789abcdef" * 4) == expected


def test_manifest_keys(manifest):
    expected_keys = """
        summary data split fitted_blocks fitted_rows members member_weights params tags points
        metrics libraries model_name is_registered version_tags draws_figures report logged_uri
        save_error
    """
    assert manifest.keys() == set(expected_keys.split())


@pytest.mark.parametrize(
    ("section", "expected_keys"),
    [
        ("data", {"dataset", "field", "input_format", "order", "target"}),
        (
            "split",
            {
                "split",
                "split_seed",
                "outliers",
                "threshold",
                "train_fraction",
                "train_filter",
                "test_filter",
            },
        ),
        ("report", {"metrics", "points", "lines", "probe", "notes"}),
    ],
)
def test_manifest_section_keys(manifest, section, expected_keys):
    assert manifest[section].keys() == expected_keys


def test_verification_sample_field_order(manifest):
    matrices, outputs, kinds = manifest["report"]["probe"]
    assert len(matrices) == len(outputs["h11_raw"])
    assert kinds["h11_raw"] == "f"


def test_metric_record_field_order(manifest):
    report = manifest["report"]
    name, value, _timestamp, step = report["points"][0]
    assert (value, step) == (report["metrics"][name], 0)
