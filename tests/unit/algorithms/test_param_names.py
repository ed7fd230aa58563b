"""The documented names of the algorithms and their parameters, which are pydantic field names."""

import pytest

from cicy_mlflow.algorithms import list_algorithm_names, load_algorithm
from cicy_mlflow.errors import UserError
from cicy_mlflow.workflows.train.job import get_algorithm_fields

COMMON = (
    "field input_format dataset order target outliers train_fraction split_seed split threshold "
    "seed max_rows figures scheduler run_name repeats resume train_filter test_filter"
)
MEMBERS = "members seeds trust_code"
SEARCH = "features n_iter folds rounding curve"
ESTIMATOR = f"{SEARCH} baseline_fallback augment"
NETWORK = (
    "recipe epochs steps batch_size rare_rows favour_small n_iter transform head norm_momentum "
    "optimizer learning_rate weight_decay clip_norm keep schedule patience loss huber_width settle "
    "loss_sampling objective features augment init_model trust_code"
)
CONVOLUTION = f"{NETWORK} filters dropout l1 l2"
SHARED = f"{CONVOLUTION} shared_weights free_kernel_scale free_output_scale"
PARAM_NAMES = {
    "convnet": f"{SHARED} kernel_size padding",
    "dense": f"{NETWORK} units dropout",
    "equivariant": f"{NETWORK} width blocks pooling",
    "gradient_boosting": (
        f"{ESTIMATOR} n_estimators loss learning_rate max_leaf_nodes max_depth l2_regularization "
        "max_features"
    ),
    "inception": f"{SHARED} kernels",
    "inception_aux": f"{SHARED} kernels {MEMBERS} side_units",
    "linear": f"{ESTIMATOR} penalty alpha l1_ratio fit_intercept normalise positive",
    "linear_svr": f"{ESTIMATOR} C epsilon fit_intercept intercept_scaling loss standardise",
    "mlp": f"{ESTIMATOR} units bottleneck solver scaling alpha learning_rate max_iter",
    "random_forest": (
        f"{ESTIMATOR} n_estimators criterion max_depth max_leaf_nodes min_samples_leaf "
        "min_samples_split min_weight_fraction_leaf max_features"
    ),
    "recurrent": f"{CONVOLUTION} architecture units",
    "stacking": f"{SEARCH} {MEMBERS} protocol anchor alpha fit_intercept positive",
    "svr": f"{ESTIMATOR} C epsilon gamma",
}


def test_algorithm_names():
    assert list_algorithm_names() == list(PARAM_NAMES)


@pytest.mark.parametrize("name", PARAM_NAMES)
def test_param_names(name):
    expected = {*COMMON.split(), *PARAM_NAMES[name].split()}
    assert set(get_algorithm_fields(load_algorithm(name))) == expected


def test_unknown_algorithm_is_refused():
    with pytest.raises(UserError, match=r"no algorithm 'lasso'.*linear, linear_svr"):
        load_algorithm("lasso")
