"""Running a network. The tests that concern a GPU simulate it on the CPU."""

import numpy as np

from cicy_mlflow.models.bundle import create_inputs
from cicy_mlflow.models.neural import regressor
from cicy_mlflow.models.neural.backend import keras
from tests.support.matrices import create_batch


def create_regressor(*layers):
    matrix = keras.Input((12, 15), name="matrix")
    return regressor.KerasRegressor(keras.Model(matrix, keras.Sequential(layers)(matrix)))


def test_gpu_batch_size_gives_same_outputs(threefold_matrices, monkeypatch):
    network = create_regressor(keras.layers.Flatten(), keras.layers.Dense(1))
    inputs = create_inputs(create_batch(threefold_matrices[::3]), (12, 15), ())
    expected = network.predict(inputs)
    monkeypatch.setattr(regressor, "has_gpu", lambda: True)
    np.testing.assert_allclose(network.predict(inputs), expected, atol=1e-5)


def test_uncompiled_first_call_gives_same_outputs(threefold_matrices):
    network = create_regressor(keras.layers.Flatten(), keras.layers.Dense(1))
    inputs = create_inputs(create_batch(threefold_matrices[-3:]), (12, 15), ())
    np.testing.assert_allclose(network.predict(inputs), network.predict(inputs), atol=1e-5)


def test_nested_recurrent_layers_do_not_use_cudnn():
    lstm = keras.layers.LSTM(2, return_sequences=True)
    gru = keras.layers.Bidirectional(keras.layers.GRU(2))
    create_regressor(lstm, gru)
    layers = (lstm, gru.forward_layer, gru.backward_layer)
    assert [layer.use_cudnn for layer in layers] == [False] * 3
