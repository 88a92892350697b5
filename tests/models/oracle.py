"""Runs real models and weights on native ONNX Runtime. The inputs mirror in-page.js.

    pip install huggingface_hub onnx onnx-ir onnxruntime safetensors
    python tests/models/oracle.py         writes expected.json, for Prettier to format
    python tests/models/oracle.py 4bit    quantizes MiniLM into the cache, with its outputs, for check-4bit.js
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

ACTIVATION_ZERO_POINT = 119
MINILM = "Xenova/all-MiniLM-L6-v2"
# "the quick brown fox jumps over the lazy dog.", "hello world" and "this is an example sentence".
SEQUENCES = [
    [101, 1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 1012, 102],
    [101, 7592, 2088, 102],
    [101, 2023, 2003, 2019, 2742, 6251, 102],
]


def listed(array):
    """As a flat list, with no more digits than an f32 has."""
    return [float(f"{value:.7g}") if isinstance(value, float) else value for value in array.ravel().tolist()]


def run(nodes, initializers, x):
    """The first output of the last node, for the input x. Unoptimised, so that each node runs as it is written."""
    source = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    graph = helper.make_graph(nodes, "oracle", [source], [onnx.ValueInfoProto(name=nodes[-1].output[0])], initializers)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    model = helper.make_model(graph, ir_version=9, opset_imports=opsets)
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})[0]


def minilm():
    """Each sequence runs alone, so these embeddings owe nothing to padding."""
    session = onnxruntime.InferenceSession(hf_hub_download(MINILM, "onnx/model.onnx"))

    def embed(sequence):
        ids = np.array([sequence], np.int64)
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return listed(session.run(None, feeds)[0].mean(axis=1))

    return {"sequences": SEQUENCES, "embeddings": [embed(sequence) for sequence in SEQUENCES]}


def resnet(width=75, height=64):
    """The graph keeps its batch norms, so it also checks that the example folds them rightly."""
    parameters = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    nodes = []

    def op(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolve(x, name, norm, stride):
        padding = parameters[f"{name}.weight"].shape[-1] // 2
        x = op("Conv", x, f"{name}.weight", strides=[stride] * 2, pads=[padding] * 4)
        statistics = (f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        return op("BatchNormalization", x, *statistics)

    x = op("MaxPool", op("Relu", convolve("x", "conv1", "bn1", 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        shrinks = f"{name}.downsample.0.weight" in parameters
        y = op("Relu", convolve(x, f"{name}.conv1", f"{name}.bn1", 2 if shrinks else 1))
        y = convolve(y, f"{name}.conv2", f"{name}.bn2", 1)
        x = op("Relu", op("Add", y, convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if shrinks else x))
    op("Gemm", op("Flatten", op("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)

    channel, row, column = np.indices((3, height, width))
    pixels = ((column - 20) ** 2 + (row - 30) ** 2 + channel * (3 * column + 40)) % 256
    mean, deviation = np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 3, 1, 1))
    image = ((pixels / 255 - mean) / deviation)[None].astype(np.float32)
    initializers = [numpy_helper.from_array(value, name) for name, value in parameters.items()]
    return {"width": width, "height": height, "logits": listed(run(nodes, initializers, image))}


def pattern(rows, k):
    """Activations as bytes, and as the floats that those stand for."""
    i = np.arange(rows * k).reshape(rows, k)
    codes = (i * i * 31 + i * 7) % 251
    return codes.astype(np.uint8), ((codes - ACTIVATION_ZERO_POINT) / 64).astype(np.float32)


def int8_layers(stride=23):
    """One matrix of each shape from the published 8-bit model. Every `stride`th output is kept."""
    graph = onnx.load(hf_hub_download(MINILM, "onnx/model_quantized.onnx")).graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    matrices = [node.input[1] for node in graph.node if node.op_type == "MatMulInteger"]
    zero_point = helper.make_tensor("x_zero_point", TensorProto.UINT8, [], [ACTIVATION_ZERO_POINT])
    for name, rows in ((matrices[0], 9), (matrices[16], 1), (matrices[35], 18)):
        inputs = [name.replace("quantized", part) for part in ("quantized", "scale", "zero_point")]
        constants = [tensors[part] for part in inputs]
        k, n = constants[0].dims
        codes, floats = pattern(rows, k)
        exact = [helper.make_node("MatMulInteger", ["x", inputs[0], "x_zero_point", inputs[2]], ["y"])]
        scaled = [helper.make_node("DequantizeLinear", inputs, ["w"]), helper.make_node("MatMul", ["x", "w"], ["y"])]
        yield {
            **{"format": "int8", "inputs": inputs, "rows": rows, "k": k, "n": n, "stride": stride},
            "integer": listed(run(exact, [*constants, zero_point], codes).ravel()[::stride]),
            "float": listed(run(scaled, constants, floats).ravel()[::stride]),
        }


def nbits_layers(graph):
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for index, node in enumerate(node for node in graph.node if node.op_type == "MatMulNBits"):
        sizes = {attribute.name: attribute.i for attribute in node.attribute}
        inputs, rows = list(node.input[1:]), (1, 3, 8, 17, 33)[index % 5]
        alone = helper.make_node("MatMulNBits", ["x", *inputs], ["y"], domain="com.microsoft", **sizes)
        yield {
            **{"format": "matmul-nbits", "inputs": inputs, "rows": rows, "stride": 1},
            **{"k": sizes["K"], "n": sizes["N"], "blockSize": sizes["block_size"]},
            "float": listed(run([alone], [tensors[name] for name in inputs], pattern(rows, sizes["K"])[1])),
        }


def write_4bit(folder):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for file, block_size, symmetric in (("symmetric-32.onnx", 32, True), ("asymmetric-128.onnx", 128, False)):
        model = onnx.load(hf_hub_download(MINILM, "onnx/model.onnx"))
        quantizer = MatMulNBitsQuantizer(model, block_size=block_size, is_symmetric=symmetric)
        quantizer.process()
        onnx.save(quantizer.model.model, folder / file)
        files[file] = list(nbits_layers(quantizer.model.model.graph))
    (folder / "expected.json").write_text(json.dumps(files))


if sys.argv[1:] == ["4bit"]:
    write_4bit(Path.home() / ".cache/webgemm/models/4bit")
elif sys.argv[1:]:
    sys.exit(__doc__)
else:
    expected = {"onnxruntime": onnxruntime.__version__, "minilm": minilm(), "resnet": resnet()}
    Path(__file__).with_name("expected.json").write_text(json.dumps({**expected, "int8": list(int8_layers())}))
