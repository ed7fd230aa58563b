"""The parameters that every network has, and those that convolutional networks add."""

from typing import Annotated, Literal

from pydantic import Field

from cicy_mlflow.config.base import Config
from cicy_mlflow.config.param_specs import LayerSizes, SearchRange

Dropout = Annotated[float, Field(ge=0, le=0.95, description="the fraction of units dropped")]


class NeuralParams(Config):
    """How a network is trained. A subclass adds the parameters of an architecture."""

    recipe: Literal["fast", "paper"] = Field(description="a preset for the other parameters")
    objective: Literal["regression", "classification"] = Field(
        description="classification learns a probability for each label that training has"
    )
    features: Literal["matrix", "num_cp", "engineered", "pca", "all"] = Field(
        description="the input of dense and of your own network; a side input of any other"
    )
    augment: Literal["none", "permute"] = Field(
        description="permute shuffles the rows and columns of each matrix that is drawn"
    )
    epochs: int = Field(
        ge=1, le=100_000, description="passes over the training rows; the most, if stopping early"
    )
    steps: int = Field(
        ge=0, le=10**9, description="a budget of steps, in place of epochs; 0 for none"
    )
    batch_size: int = Field(ge=2, le=4096, description="rows in a step")
    rare_rows: int = Field(
        ge=0, le=10**6, description="oversample until each label has about so many rows in an epoch"
    )
    favour_small: float = Field(
        ge=0, le=1, description="oversample small matrices: 0 not at all, 1 until m is uniform"
    )
    loss_sampling: float = Field(
        ge=0, le=0.95, description="the fraction of rows drawn in proportion to their error"
    )
    n_iter: int = Field(ge=0, le=1000, description="search iterations over the unset parameters")
    transform: Literal["none", "log1p"] = Field(description="log1p learns ln(1 + label)")
    head: Literal["centred", "relu"] = Field(
        description="a correction to the training mean, or the study's ReLU"
    )
    norm_momentum: float = Field(ge=0, le=1, description="the momentum of batch norm's statistics")
    optimizer: Literal["muon", "adam"] = Field(description="adam is AdamW if there is weight decay")
    learning_rate: Annotated[float, SearchRange(3e-4, 2e-2, log=True)] = Field(
        ge=1e-7, le=1, description="the peak or the initial learning rate"
    )
    weight_decay: Annotated[float, SearchRange(0.01, 1.0, log=True)] = Field(
        ge=0, le=100, description="decoupled decay of the kernels"
    )
    clip_norm: float = Field(ge=0, le=1e6, description="the largest gradient norm; 0 for no limit")
    keep: Literal["last", "best"] = Field(
        description="the last weights, or those with the best validation loss"
    )
    schedule: Literal["linear", "plateau"] = Field(
        description="warm up and decay to zero, or reduce the rate on plateaus"
    )
    patience: int = Field(
        ge=1, le=100_000, description="epochs without a better validation loss that end `plateau`"
    )
    loss: Literal["huber", "mse"] = Field(description="huber is sqrt(error^2 + huber_width^2)")
    huber_width: Annotated[float, SearchRange(0.1, 5.0, log=True)] = Field(
        ge=1e-3, le=1e3, description="the error at which huber turns from quadratic to linear"
    )
    settle: float = Field(
        ge=0,
        le=1,
        description="the final fraction of epochs, with no dropout and frozen batch norm",
    )


class ConvolutionParams(NeuralParams):
    """The parameters of a network with layers of convolutions."""

    filters: LayerSizes = Field(description="filters in each layer")
    dropout: Dropout
    l1: float = Field(ge=0, le=1, description="L1 penalty on the convolution kernels")
    l2: float = Field(ge=0, le=1, description="L2 penalty on the convolution kernels")


class SharedConvolutionParams(ConvolutionParams):
    """The parameters of a convolutional network that can train through shared weights."""

    shared_weights: bool = Field(description="train through weights that taps and cells share")
    free_kernel_scale: float = Field(
        0.15, ge=0, le=10, description="with shared_weights, the scale of each tap's own part"
    )
    free_output_scale: float = Field(
        0.2, ge=1e-6, le=10, description="with shared_weights, the scale of each cell's own part"
    )
