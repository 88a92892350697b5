"""Writes the operators' cases into a folder: ONNX's node tests, and those that ONNX Runtime answers.

Each line of a file is one case. Its model comes twice: as it is, and with its inputs as initializers.
"""

import base64
import gzip
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import runtime


def text_of(data):
    return base64.b64encode(data).decode()


def array_of(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def tensors_of(ports, values):
    """Sequences, optionals and strings are left out, since a model with such a port is refused."""
    pairs = zip(ports, values)
    arrays = {port.name: array_of(value) for port, value in pairs if port.type.HasField("tensor_type")}
    return {name: array for name, array in arrays.items() if array.dtype.kind not in "OUS"}


def spelled(tensors):
    return {
        name: {"type": array.dtype.name, "dims": array.shape, "base64": text_of(array.tobytes())}
        for name, array in tensors.items()
    }


def operators_of(graph):
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        for attribute in node.attribute:
            yield from operators_of(attribute.g)


def with_constants(model, inputs):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.input[:]
    copy.graph.input.extend(port for port in model.graph.input if port.name not in inputs)
    copy.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in inputs.items())
    return copy


def write(path, cases):
    with gzip.open(path, "wt", compresslevel=1) as file:
        for case in cases:
            [(given, expected)] = case.data_sets
            inputs = tensors_of(case.model.graph.input, given)
            line = {
                "name": case.name.removeprefix("test_"),
                "operators": sorted(set(operators_of(case.model.graph))),
                "model": text_of(case.model.SerializeToString()),
                "constantModel": text_of(with_constants(case.model, inputs).SerializeToString()),
                "inputs": spelled(inputs),
                "outputs": spelled(tensors_of(case.model.graph.output, expected)),
                "rtol": case.rtol,
                "atol": case.atol,
            }
            print(json.dumps(line), file=file)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    # Some of ONNX's cases overflow on purpose.
    warnings.simplefilter("ignore")
    write(folder / "node.jsonl.gz", collect_testcases(None))
    write(folder / "runtime.jsonl.gz", runtime.cases())
