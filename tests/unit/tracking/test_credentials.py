"""Credentials in a tracking URI never reach a message or a description."""

import pytest

from cicy_mlflow.runtime.console import redact_credentials
from cicy_mlflow.tracking import store


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "postgresql://db/runs?password=p@ss&sslmode=require",
            "postgresql://db/runs?password=***&sslmode=require",
        ),
        ("https://host/?a=1&access_token=abc", "https://host/?a=1&access_token=***"),
        ("postgresql://ada:p/ss@db/runs", "postgresql://***@db/runs"),
        ("http://host:5000/models/name@champion", "http://host:5000/models/name@champion"),
        (
            '{"uri": "postgresql://ada:p@ss@db.example/runs"}',
            '{"uri": "postgresql://***@db.example/runs"}',
        ),
    ],
)
def test_credentials_are_redacted(text, expected):
    assert redact_credentials(text) == expected


@pytest.mark.parametrize(
    ("get_text", "expected"),
    [
        (store.get_store_name, "postgresql://***@db/runs?password=***"),
        (store.get_shareable_uri, "postgresql://db/runs"),
    ],
)
def test_store_is_named_without_credentials(monkeypatch, get_text, expected):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://ada:secret@db/runs?password=secret")
    assert get_text() == expected
