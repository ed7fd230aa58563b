"""The settings that TensorFlow and Keras read when they are imported."""

import os


def configure_environment() -> None:
    """Set the variables, which must happen before any code imports either library."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN is many times slower on matrices this small.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # A GPU may be shared, and TensorFlow would otherwise allocate all its memory at once.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ["KERAS_BACKEND"] = "tensorflow"
