"""Fitting and packaging models without a store or a subprocess."""

import joblib

from cicy_mlflow.workflows.train.packaging import package_model


def fit_in_process(algorithm, context, hyperparameters):
    """Return the FitResult of `algorithm`, with cross-validation in the current process."""
    with joblib.parallel_config(backend="sequential"):
        return algorithm.fit(context, hyperparameters)


def fit_job(job, context=None):
    """Return the FitResult of `job` on `context`, which defaults to the job's samples."""
    return fit_in_process(job.algorithm, context or job.create_fit_context(), job.hyperparameters)


def create_bundle(job, context, result, base_models=None):
    """Return the bundle that a run of `job` would save. `base_models` are keyed by name."""
    return package_model(job, context, result, base_models or {}, [], register=False).bundle


def train_bundle(job):
    context = job.create_fit_context()
    return create_bundle(job, context, fit_job(job, context))


def compute_row_count_accuracy(samples):
    """Return the accuracy of the baseline h11 = m on `samples`."""
    return (samples.labels[:, 0] == samples.inputs.batch.row_counts).mean()


def compute_validation_accuracy(context, result):
    outputs = result.regressor.predict(context.val.inputs)
    return context.targets.outputs[0].compute_score(outputs, context.val.labels, result.offsets[0])


def build_linear_network(shape, outputs):
    """Return a Keras model, as the function of a custom network does."""
    import keras

    return keras.Sequential(
        [keras.Input(shape), keras.layers.Flatten(), keras.layers.Dense(outputs)]
    )
