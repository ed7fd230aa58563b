"""MLproject, conda.yaml and docker-compose.yml agree with the package."""

import re
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement

from cicy_mlflow.algorithms import list_algorithm_names
from cicy_mlflow.workflows.train.fingerprint import compute_fingerprint
from cicy_mlflow.workflows.train.run_metadata import format_run_name, get_plain_params
from tests.support.paths import PROJECT_ROOT
from tests.support.training import create_job

ENTRY_POINTS = yaml.safe_load((PROJECT_ROOT / "MLproject").read_text())["entry_points"]
PROJECT = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]
CONDA_DEPENDENCIES = yaml.safe_load((PROJECT_ROOT / "conda.yaml").read_text())["dependencies"]
COMPOSE_TEXT = (PROJECT_ROOT / "docker-compose.yml").read_text()
COMPOSE_SERVICES = yaml.safe_load(COMPOSE_TEXT)["services"]


@pytest.fixture(scope="module", params=list_algorithm_names())
def algorithm_name(request):
    return request.param


@pytest.fixture(scope="module")
def declared_defaults(algorithm_name):
    parameters = ENTRY_POINTS[algorithm_name]["parameters"]
    return {name: str(declaration["default"]) for name, declaration in parameters.items()}


@pytest.fixture(scope="module")
def entry_point_job(algorithm_name, declared_defaults):
    return create_job(algorithm_name, **declared_defaults)


@pytest.fixture(scope="module")
def default_job(algorithm_name):
    return create_job(algorithm_name)


def test_entry_points_are_algorithms_and_workflows():
    workflow_names = {"eda", "learning_curve", "reproduce", "predict", "custom"}
    workflow_names |= {"sweep", "evaluate", "explain"}
    assert ENTRY_POINTS.keys() == workflow_names | set(list_algorithm_names())


def test_entry_point_trains_its_algorithm(algorithm_name):
    command = ENTRY_POINTS[algorithm_name]["command"]
    assert command.startswith(f"python -m entrypoints.train {algorithm_name} ")


def test_entry_point_forwards_declared_params(algorithm_name, declared_defaults):
    options = re.findall(r"--(\w+) \{(\w+)\}", ENTRY_POINTS[algorithm_name]["command"])
    assert dict(options) == {name: name for name in declared_defaults}


def test_declared_defaults_equal_logged_params(declared_defaults, default_job):
    assert declared_defaults.items() <= get_plain_params(default_job).items()


def test_declared_defaults_give_default_job(entry_point_job, default_job):
    assert compute_fingerprint(entry_point_job) == compute_fingerprint(default_job)


def test_run_name_omits_declared_defaults(algorithm_name, entry_point_job):
    assert format_run_name(entry_point_job) == f"{algorithm_name} h11"


def test_conda_repeats_project_dependencies():
    """MLflow caches the environment by the text of conda.yaml."""
    assert CONDA_DEPENDENCIES[-1]["pip"] == [*PROJECT["dependencies"], "-e ."]


def test_conda_uses_project_python_version():
    python_version = (PROJECT_ROOT / ".python-version").read_text().strip()
    assert f"python={python_version}" in CONDA_DEPENDENCIES


def test_compose_publishes_no_database_port():
    assert "ports" not in COMPOSE_SERVICES["postgres"]


def test_compose_binds_to_loopback_by_default():
    (port_mapping,) = COMPOSE_SERVICES["mlflow"]["ports"]
    assert re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", port_mapping) == "127.0.0.1:5000:5000"


@pytest.mark.parametrize(
    "name", ["POSTGRES_PASSWORD", "MLFLOW_AUTH_ADMIN_PASSWORD", "MLFLOW_FLASK_SERVER_SECRET_KEY"]
)
def test_compose_requires_secret(name):
    operators = re.findall(rf"\$\{{{name}(:?.)", COMPOSE_TEXT)
    assert set(operators) == {":?"}


def test_compose_mlflow_version_satisfies_project():
    requirements = map(Requirement, PROJECT["dependencies"])
    specifiers = {requirement.name: requirement.specifier for requirement in requirements}
    assert re.search(r"mlflow\[auth\]==([\d.]+)", COMPOSE_TEXT)[1] in specifiers["mlflow"]
