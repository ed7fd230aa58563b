"""The versions in the shared store, and registry lookups."""

# The parameters of `linear` for each version, by validation accuracy. The worst predicts 0.
MEDIUM_PARAMS = {"alpha": 1000}
WORST_PARAMS = {"alpha": 1000, "fit_intercept": False}


def get_model_name(result):
    return result.model_uri.split("/")[1]


def get_champion_uri(client, name):
    """Return the URI of the version that the alias points to."""
    return f"models:/{name}/{client.get_model_version_by_alias(name, 'champion').version}"


def get_model_id(client, result):
    return client.get_run(result.run_id).outputs.model_outputs[0].model_id
