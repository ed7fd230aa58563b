"""The default training parameters of each `recipe`."""

from cicy_mlflow.training.base import Defaults

_SHARED = {
    "objective": "regression",
    "features": "matrix",
    "augment": "none",
    "steps": 0,
    "n_iter": 0,
    "transform": "none",
    "rare_rows": 0,
    "favour_small": 0.0,
    "loss_sampling": 0.0,
}
PRESETS: dict[str, Defaults] = {
    "fast": _SHARED
    | {
        "norm_momentum": 0.95,  # a short run needs statistics that track its weights
        "head": "centred",
        "batch_size": 32,
        "optimizer": "muon",
        "learning_rate": 3e-3,
        "weight_decay": 0.3,
        "clip_norm": 0.0,
        "keep": "last",
        "schedule": "linear",
        "patience": 200,
        "loss": "huber",
        "huber_width": 2.0,
        "settle": 0.0,
    },
    "paper": _SHARED
    | {
        "norm_momentum": 0.99,
        "head": "relu",
        "epochs": 2000,
        "batch_size": 32,
        "optimizer": "adam",
        "learning_rate": 1e-3,
        "weight_decay": 0.0,
        "clip_norm": 0.0,
        "keep": "best",
        "schedule": "plateau",
        "patience": 200,
        "loss": "mse",
        "huber_width": 2.0,
        "settle": 0.0,
    },
}
