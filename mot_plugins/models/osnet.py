"""OSNet as an ONNX graph, built from a state dict.

The network is that of Zhou, Yang, Cavallaro and Xiang, "Omni-Scale Feature Learning for Person
Re-Identification" (ICCV 2019). This is the narrowest of its widths, x0.25.
"""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper

from mot_plugins.core.errors import InputError
from mot_plugins.models.graphs import Builder, declare

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])  # RGB
_EPSILON = 1e-5  # of the batch norms
_NEGLIGIBLE = 1e-12

Layer = tuple[np.ndarray, np.ndarray]  # weights, with outputs along the first axis, and biases


def osnet(path: Path) -> bytes:
    """(batch, 3, 256, 128) BGR from 0 to 255 in, (batch, 512) out."""
    graph = helper.make_graph([], "osnet", [], [])
    declare(graph.input, "images", ["batch", 3, 256, 128])
    declare(graph.output, "embeddings", ["batch", 512])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    weights = _read(path)
    try:
        _Network(weights, Builder(model.graph)).build("images", "embeddings")
        _check_shapes(model)
    except (KeyError, IndexError, ValueError, onnx.shape_inference.InferenceError) as error:
        raise InputError(f"{path} does not hold OSNet's weights: download it again") from error
    return model.SerializeToString()


def _read(path: Path) -> dict[str, np.ndarray]:
    try:
        with warnings.catch_warnings(action="ignore"):
            state = torch.load(path, map_location="cpu", weights_only=True)
        return {
            key.removeprefix("module."): tensor.detach().double().numpy()
            for key, tensor in state.get("state_dict", state).items()
        }
    except Exception as error:  # damage raises whatever the unpickler happens to trip on
        raise InputError(f"{path} is not a PyTorch state dict: download it again") from error


def _check_shapes(model: onnx.ModelProto) -> None:
    """ONNX's own check passes a convolution of the wrong width, which then fails on a frame."""
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    widths = {
        value.name: value.type.tensor_type.shape.dim[1].dim_value for value in graph.value_info
    }
    kernels = {tensor.name: tensor.dims for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Conv":
            groups = helper.get_node_attr_value(node, "group")
            if widths[node.input[0]] != groups * kernels[node.input[1]][1]:
                raise ValueError(f"{node.output[0]} does not fit its input")


class _Network:
    def __init__(self, weights: dict[str, np.ndarray], add: Builder) -> None:
        self._weights, self._add = weights, add

    def build(self, images: str, out: str) -> None:
        add = self._add
        weight, bias = self._layer("conv1.conv", "conv1.bn")
        # The mean cannot move into the convolution, whose padding must stand for the mean colour.
        x = add("Sub", images, 255 * _MEAN[::-1, None, None])
        stem = (weight / (255 * _DEVIATION[:, None, None]))[:, ::-1], bias
        x = add("Relu", self._conv(x, stem, stride=2))
        x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in ("conv2", "conv3", "conv4"):
            x = self._block(self._block(x, f"{stage}.0"), f"{stage}.1")
            if stage != "conv4":
                x = add("Relu", self._pointwise(x, f"{stage}.2.0"))
                x = add("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
        x = add("Flatten", add("GlobalAveragePool", add("Relu", self._pointwise(x, "conv5"))))
        add("Relu", add("Gemm", x, *self._layer("fc.0", "fc.1"), transB=1), out=out)

    def _block(self, x: str, name: str) -> str:
        """Four streams, one to four layers deep, weighed by one gate and added to the input."""
        add, total = self._add, ""
        narrow = add("Relu", self._pointwise(x, f"{name}.conv1"))
        for depth, letter in enumerate("abcd", 1):
            y, stream = narrow, f"{name}.conv2{letter}"
            for layer in [f"{stream}.{n}" for n in range(depth)] if depth > 1 else [stream]:
                y = self._conv(y, self._layer(f"{layer}.conv1"))
                y = self._conv(y, self._layer(f"{layer}.conv2", f"{layer}.bn"), depthwise=True)
                y = add("Relu", y)
            y = add("Mul", y, self._gate(y, f"{name}.gate"))
            total = add("Add", total, y) if total else y
        if f"{name}.downsample.conv.weight" in self._weights:
            x = self._pointwise(x, f"{name}.downsample")
        return add("Relu", add("Add", self._pointwise(total, f"{name}.conv3"), x))

    def _gate(self, x: str, name: str) -> str:
        x = self._conv(self._add("GlobalAveragePool", x), self._layer(f"{name}.fc1"))
        return self._add("Sigmoid", self._conv(self._add("Relu", x), self._layer(f"{name}.fc2")))

    def _pointwise(self, x: str, name: str) -> str:
        return self._conv(x, self._layer(f"{name}.conv", f"{name}.bn"))

    def _conv(self, x: str, layer: Layer, depthwise: bool = False, stride: int = 1) -> str:
        weight, bias = layer
        pads, group = [weight.shape[-1] // 2] * 4, len(weight) if depthwise else 1
        return self._add("Conv", x, weight, bias, pads=pads, strides=[stride] * 2, group=group)

    def _layer(self, name: str, norm: str = "") -> Layer:
        """A linear layer, with the batch norm that follows it folded in."""
        weight = self._weights[f"{name}.weight"]
        bias = self._weights.get(f"{name}.bias", np.zeros(len(weight)))
        if norm:
            gain, shift, mean, variance = (
                self._weights[f"{norm}.{key}"]
                for key in ("weight", "bias", "running_mean", "running_var")
            )
            scale = gain / np.sqrt(variance + _EPSILON)
            weight, bias = (weight.T * scale).T, (bias - mean) * scale + shift
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise ValueError(f"{name} is not finite")
        # Weight decay left denormal numbers in unused channels, and some processors crawl on those.
        return weight * (abs(weight) > _NEGLIGIBLE), bias * (abs(bias) > _NEGLIGIBLE)
