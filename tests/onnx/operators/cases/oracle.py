"""Makes a case of one node, whose outputs are those of ONNX Runtime's CPU provider."""

import copy
from types import SimpleNamespace

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

onnxruntime.set_default_logger_severity(4)
random = np.random.default_rng(15)


def floats(*shape):
    return np.asarray(random.standard_normal(shape), np.float32)


def scales(*shape):
    return np.asarray(random.uniform(0.01, 0.03, shape), np.float32)


def integers(dtype, low, high, *shape):
    return np.asarray(random.integers(low, high, shape), dtype)


def codes(dtype, *shape):
    """Signed codes keep to 7 bits, as ONNX Runtime's sums of pairs saturate on some processors."""
    return integers(dtype, -64, 64, *shape) if dtype == np.int8 else integers(dtype, 0, 256, *shape)


class Constant:
    """Marks an input that is always an initializer."""

    def __init__(self, array):
        self.array = array


def port(name, array):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def run(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"]).run(None, feeds)


def case(operator, variant, inputs, outputs=1, *, atol=1e-5, counted=(), expected=None, **attributes):
    """An input of None is left out. `outputs` is a count, or the places of those that are wanted.

    `counted` has an array of flags for each output, which is false where the operator leaves the value open.
    `expected` has the outputs of an operator that the CPU provider lacks.
    """
    domain, _, name = operator.rpartition(".")
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    places = range(outputs) if isinstance(outputs, int) else outputs
    results = [f"y{i}" if i in places else "" for i in range(max(places) + 1)]
    nodes = [helper.make_node(name, names, results, domain=domain, **attributes)]
    constants = {key: value.array for key, value in zip(names, inputs) if isinstance(value, Constant)}
    feeds = {key: np.asarray(value) for key, value in zip(names, inputs) if key and key not in constants}
    results = list(filter(None, results))
    for i, flags in enumerate(counted):
        constants |= {f"counted{i}": flags, "zero": np.float32(0)}
        nodes.append(helper.make_node("Where", [f"counted{i}", results[i], "zero"], [f"z{i}"]))
        results[i] = f"z{i}"

    graph = helper.make_graph(
        nodes,
        name,
        [port(key, value) for key, value in feeds.items()],
        [helper.make_empty_tensor_value_info(result) for result in results],
        [numpy_helper.from_array(np.asarray(value), key) for key, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    expected = expected or run(model, feeds)
    del model.graph.output[:]
    model.graph.output.extend(port(result, value) for result, value in zip(results, expected))
    data_sets = [(list(feeds.values()), expected)]
    return SimpleNamespace(name=f"{operator} {variant}", model=model, data_sets=data_sets, rtol=1e-3, atol=atol)


def outputs_of(made):
    [(_, outputs)] = made.data_sets
    return outputs


def in_halves(made):
    """The same case with f16 for f32. It may be off by a hundredth of its greatest output, since its inputs are rounded."""

    def halved(array):
        return array.astype(np.float16) if array.dtype == np.float32 else array

    model = copy.deepcopy(made.model)
    for each in (*model.graph.input, *model.graph.output):
        if each.type.tensor_type.elem_type == TensorProto.FLOAT:
            each.type.tensor_type.elem_type = TensorProto.FLOAT16
    for each in model.graph.initializer:
        each.CopyFrom(numpy_helper.from_array(halved(numpy_helper.to_array(each)), each.name))
    data_sets = [tuple([halved(array) for array in side] for side in made.data_sets[0])]
    atol = float(np.abs(outputs_of(made)[0]).max()) / 100
    return SimpleNamespace(name=f"{made.name}, in f16", model=model, data_sets=data_sets, rtol=made.rtol, atol=atol)
