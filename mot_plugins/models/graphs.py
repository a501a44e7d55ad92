"""Rewrites of the published ONNX graphs. They keep the weights and the results."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from mot_plugins.core.errors import InputError

STRIDES = (8, 16, 32)


def _load(path: Path) -> onnx.ModelProto:
    """Read a model, and drop what fixes its shapes or hides its constants from the optimiser."""
    try:
        model = onnx.load(path)
    except DecodeError as error:
        raise InputError(f"{path} is not an ONNX model: download it again") from error
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    if len(inputs) != 1:
        raise InputError(f"{path} is not the expected ONNX model: download it again")
    del graph.input[:], graph.value_info[:]
    graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)  # before 4, weights had to be listed as inputs
    return model


class Builder:
    """Appends nodes. Its callers use only operators that are alike in every opset from 11."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def __call__(self, op: str, *inputs: object, out: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        out = out or f"added_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(op, names, [out], **attributes))
        return out

    def constant(self, value: object) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name


def _take_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    nodes = list(graph.node)
    del graph.node[:]
    return nodes


def declare(values: Any, name: str, shape: list[str | int]) -> None:
    del values[:]
    values.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))


def yunet(path: Path) -> bytes:
    """Make YuNet a YOLO pose model: RGB 0..1 of any size in, (batch, 20, anchors) out."""
    model = _load(path)
    graph, add = model.graph, Builder(model.graph)
    nodes = _take_nodes(graph)
    weights = {tensor.name: tensor for tensor in graph.initializer}
    # The first convolution takes over the change from BGR 0..255.
    stem = next(node for node in nodes if graph.input[0].name in node.input)
    stem.input[0] = "images"
    stem.input[1] = add.constant(numpy_helper.to_array(weights[stem.input[1]])[:, ::-1] * 255)
    for node in nodes:
        if node.op_type == "Reshape":  # 0 keeps the batch size, which was fixed at 1
            node.input[1] = add.constant([0, -1, numpy_helper.to_array(weights[node.input[1]])[-1]])
    graph.node.extend(nodes)

    def pair(head: str, n: int) -> str:
        return add("Slice", head, [2 * n], [2 * n + 2], [1])

    levels = []
    for stride in STRIDES:
        columns = add("Div", add("Gather", add("Shape", "images"), 3), stride)
        count = add("Gather", add("Shape", f"cls_{stride}"), 1)
        index = add("Reshape", add("Range", 0, count, 1), [1, 1, -1])
        cell = add("Concat", add("Mod", index, columns), add("Div", index, columns), axis=1)
        cell = add("Cast", cell, to=onnx.TensorProto.FLOAT)
        box, points, face, thing = (
            add("Transpose", f"{head}_{stride}", perm=[0, 2, 1])
            for head in ("bbox", "kps", "cls", "obj")
        )
        # YuNet's own score is the root of this product; the product suits YOLO's thresholds.
        score = add("Mul", face, thing)
        # Only local peaks count: YOLO's suppression is too mild for YuNet's neighbouring boxes.
        shape = add("Concat", [0, 1, -1], add("Reshape", columns, [1]), axis=0)
        peaks = add("MaxPool", add("Reshape", score, shape), kernel_shape=[3, 3], pads=[1] * 4)
        beaten = add("Less", score, add("Reshape", peaks, [0, 1, -1]))
        score = add("Where", beaten, 0.0, score)

        rows = [add("Mul", add("Add", pair(box, 0), cell), float(stride))]
        rows += [add("Mul", add("Exp", pair(box, 1)), float(stride)), score]
        for n in range(5):
            rows += [add("Mul", add("Add", pair(points, n), cell), float(stride)), score]
        levels.append(add("Concat", *rows, axis=1))
    add("Concat", *levels, axis=2, out="output0")

    declare(graph.input, "images", ["batch", 3, "height", "width"])
    declare(graph.output, "output0", ["batch", 20, "anchors"])
    _drop_unused_weights(graph)
    metadata: dict[str, object] = {
        "task": "pose",
        "names": {0: "face"},
        "kpt_shape": [5, 3],
        "imgsz": [640, 640],
    }
    metadata |= {"stride": 32, "batch": 1, "channels": 3, "args": {"dynamic": True}}
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    return model.SerializeToString()


def sface(path: Path) -> bytes:
    """Let SFace take a batch, and replace each PReLU by operators that run in blocked layout."""
    model = _load(path)
    graph, add = model.graph, Builder(model.graph)
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for node in _take_nodes(graph):
        if node.op_type != "PRelu":
            graph.node.append(node)
            continue
        # ONNX Runtime reorders memory twice around a PReLU, but not around these:
        # prelu(x) = slope * x + (1 - slope) * relu(x), with 1x1 depthwise convolutions.
        x, slope = node.input[0], numpy_helper.to_array(weights[node.input[1]]).reshape(-1, 1, 1, 1)
        linear = add("Conv", x, slope, group=len(slope))
        rectified = add("Conv", add("Relu", x), 1 - slope, group=len(slope))
        add("Add", linear, rectified, out=node.output[0])
    declare(graph.input, graph.input[0].name, ["batch", 3, 112, 112])
    declare(graph.output, graph.output[0].name, ["batch", 128])
    _drop_unused_weights(graph)
    return model.SerializeToString()


def _drop_unused_weights(graph: onnx.GraphProto) -> None:
    used = {name for node in graph.node for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    del graph.initializer[:]
    graph.initializer.extend(kept)
