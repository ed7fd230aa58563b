"""The `mlflow` service of docker-compose.yml, as a local process."""

import os
import re
import secrets

import mlflow
import requests
import yaml

from tests.support.paths import PROJECT_ROOT
from tests.support.processes import find_free_port, is_reachable, kill_process_group, wait_until

COMPOSE_TEXT = (PROJECT_ROOT / "docker-compose.yml").read_text()
COMPOSE = yaml.safe_load(COMPOSE_TEXT)
SERVICES = COMPOSE["services"]
SECRETS = {
    "POSTGRES_PASSWORD": secrets.token_hex(16),
    "MLFLOW_AUTH_ADMIN_PASSWORD": secrets.token_hex(16),
    "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(16),
}
USERNAMES = ("ada", "emmy")
PASSWORDS = {name: secrets.token_hex(16) for name in USERNAMES} | {
    "admin": SECRETS["MLFLOW_AUTH_ADMIN_PASSWORD"]
}
# The name appears only in headers. Every request goes to 127.0.0.1.
HOST_NAME = "cicy.example"


def expand_variables(text, **variables):
    """Return `text` with each `${NAME:-default}` or `${NAME:?error}` replaced, as Compose does."""
    values = SECRETS | variables
    return re.sub(r"\$\{(\w+):[-?]([^}]*)\}", lambda match: values.get(match[1], match[2]), text)


class Server:
    """The `mlflow` service with `extra_options`, which keeps logins and files in `directory`."""

    def __init__(self, spawn, postgres_port, directory, auth_config, *extra_options):
        port = find_free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.directory = directory
        self._spawn = spawn
        service = SERVICES["mlflow"]
        self._command = [expand_variables(part, CICY_HOST=HOST_NAME) for part in service["command"]]
        self._command += ["--host=127.0.0.1", f"--port={port}", *extra_options]
        (directory / "auth.ini").write_text(auth_config)
        self._environment = {
            **{name: value for name, value in os.environ.items() if "MLFLOW_TRACKING" not in name},
            **{name: expand_variables(value) for name, value in service["environment"].items()},
            "PGHOST": "127.0.0.1",
            "PGPORT": str(postgres_port),
            "MLFLOW_AUTH_CONFIG_PATH": str(directory / "auth.ini"),
        }

    def start_process(self):
        log_path = self.directory / "log"
        options = {"cwd": self.directory, "env": self._environment}
        with log_path.open("a") as log_file:
            self._process = self._spawn(*self._command, stdout=log_file, stderr=log_file, **options)
        wait_until(lambda: self._process.poll() is not None or is_reachable(f"{self.url}/health"))
        assert self._process.poll() is None, log_path.read_text()

    def kill_process(self):
        kill_process_group(self._process)

    def read_error_lines(self):
        """Return the last lines of the log that do not report a successful request."""
        lines = (self.directory / "log").read_text().splitlines()
        return "\n".join([line for line in lines if not line.endswith("200 OK")][-60:])

    def create_users(self):
        for name in USERNAMES:
            requests.post(
                f"{self.url}/api/2.0/mlflow/users/create",
                json={"username": name, "password": PASSWORDS[name]},
                auth=("admin", PASSWORDS["admin"]),
                timeout=60,
            ).raise_for_status()

    def log_in(self, patch, username):
        """Make this process and its new children act as `username`, and return a client."""
        patch.setenv("MLFLOW_TRACKING_URI", self.url)
        patch.setenv("MLFLOW_TRACKING_USERNAME", username)
        patch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORDS[username])
        return mlflow.MlflowClient()
