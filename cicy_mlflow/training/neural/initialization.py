"""Starting a network from the weights of a stored one."""

from collections import defaultdict

from cicy_mlflow.errors import UserError
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.neural.backend import keras, list_layers
from cicy_mlflow.models.neural.regressor import KerasRegressor
from cicy_mlflow.models.targets import Targets
from cicy_mlflow.training.neural.inspection import find_output_layer, get_own_weights


def copy_initial_weights(source: ModelBundle, regressor: KerasRegressor, targets: Targets) -> int:
    """Copy the weights of `source` into `regressor`, which learns `targets`; return their number.

    Layers of one class are paired in order, so `regressor` may have more of them. Its output layer
    is copied only if it has the same targets and shape, and then so is the scale of its outputs.
    """
    stored = source.regressor
    if not isinstance(stored, KerasRegressor):
        raise UserError(f"init_model is {source.metadata.algorithm}; expected a network")
    input_names = [[tensor.name for tensor in r.model.inputs] for r in (stored, regressor)]
    if not set(input_names[0]) <= set(input_names[1]):
        raise _create_mismatch_error(source, f"it takes the inputs {', '.join(input_names[0])}")
    pairs = _pair_hidden_layers(source, stored.model, regressor.model)
    output_layers = find_output_layer(stored.model), find_output_layer(regressor.model)
    has_same_targets = source.metadata.targets.outputs == targets.outputs and [
        list(classes) for classes in stored.classes
    ] == [list(classes) for classes in regressor.classes]
    if has_same_targets and _get_shapes(output_layers[0]) == _get_shapes(output_layers[1]):
        pairs.append(output_layers)
        _copy_scales(stored.model, regressor.model)
    for old_layer, new_layer in pairs:
        for old, new in zip(get_own_weights(old_layer), get_own_weights(new_layer), strict=True):
            new.assign(old)
    return sum(weight.numpy().size for _, layer in pairs for weight in get_own_weights(layer))


def _pair_hidden_layers(
    source: ModelBundle, old_model: keras.Model, new_model: keras.Model
) -> list[tuple[keras.Layer, keras.Layer]]:
    new_layers_by_class = _group_hidden_layers(new_model)
    pairs: list[tuple[keras.Layer, keras.Layer]] = []
    for name, old_layers in _group_hidden_layers(old_model).items():
        new_layers = new_layers_by_class[name]
        if len(old_layers) > len(new_layers):
            reason = f"it has {len(old_layers)} {name} layers, and this network {len(new_layers)}"
            raise _create_mismatch_error(source, reason)
        pairs += zip(old_layers, new_layers, strict=False)
    for old, new in pairs:
        if _get_shapes(old) != _get_shapes(new):
            reason = (
                f"its layer {old.name} has the shapes {_get_shapes(old)}, and here they are "
                f"{_get_shapes(new)}"
            )
            raise _create_mismatch_error(source, reason)
    return pairs


def _group_hidden_layers(model: keras.Model) -> dict[str, list[keras.Layer]]:
    """Return the layers that have weights, by their class and that of the layer around them."""
    output_layer = find_output_layer(model)
    layers_by_class = defaultdict(list)
    for outer_layer in model.layers:
        for layer in filter(get_own_weights, list_layers(outer_layer)):
            if layer is not output_layer:
                class_names = dict.fromkeys(type(part).__name__ for part in (outer_layer, layer))
                layers_by_class[" ".join(class_names)].append(layer)
    return layers_by_class


def _copy_scales(old_model: keras.Model, new_model: keras.Model) -> None:
    old_layers, new_layers = (
        [layer for layer in model.layers if isinstance(layer, keras.layers.Rescaling)]
        for model in (old_model, new_model)
    )
    if len(old_layers) == len(new_layers):
        for old, new in zip(old_layers, new_layers, strict=True):
            new.scale, new.offset = old.scale, old.offset


def _get_shapes(layer: keras.Layer) -> list[tuple[int, ...]]:
    return [tuple(weight.shape) for weight in get_own_weights(layer)]


def _create_mismatch_error(source: ModelBundle, reason: str) -> UserError:
    return UserError(
        f"init_model, which is {source.metadata.algorithm} on {source.metadata.dataset}, does not "
        f"fit this network: {reason}. Give the same algorithm and layer sizes"
    )
