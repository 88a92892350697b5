"""ONNX's own operators, in the forms that its node tests leave out."""

from itertools import product

import numpy as np

from oracle import case, codes, floats, integers

DIRECTIONS = {"forward": 1, "reverse": 1, "bidirectional": 2}


def recurrent():
    def layer(operator, variant, direction, lengths=None, **attributes):
        count, rows = DIRECTIONS[direction], {"RNN": 4, "GRU": 12, "LSTM": 16}[operator]
        inputs = [floats(4, 3, 5), floats(count, rows, 5), floats(count, rows, 4), floats(count, 2 * rows), lengths]
        inputs += [*floats(2, count, 3, 4), floats(count, 12)] if operator == "LSTM" else [floats(count, 3, 4)]
        outputs = 3 if operator == "LSTM" else 2
        return case(operator, f"{direction}, {variant}", inputs, outputs, hidden_size=4, direction=direction, **attributes)

    for operator, direction in product(("RNN", "GRU", "LSTM"), DIRECTIONS):
        yield layer(operator, "whole", direction)
        yield layer(operator, "with lengths", direction, np.int32([4, 1, 2]))
        yield layer(operator, "with an empty sequence", direction, np.int32([3, 0, 2]))
        yield layer(operator, "clipped", direction, clip=0.7)
    yield layer("GRU", "reset last", "bidirectional", np.int32([4, 1, 2]), linear_before_reset=1)
    functions = {"activations": ["HardSigmoid", "LeakyRelu", "Softsign"], "activation_alpha": [0.3, 0.1]}
    yield layer("LSTM", "with other activations", "forward", activation_beta=[0.4], **functions)


def convolutions():
    for rank, padding in product((1, 2, 3), ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")):
        x, variant = floats(2, 4, *[6, 7, 5][:rank]), f"{rank}-D, {padding}"
        window = [3, 2, 3][:rank]
        motion = {"strides": [2, 1, 2][:rank], "auto_pad": padding}
        if padding == "NOTSET":
            motion |= {"pads": [1, 0, 1][:rank] + [0, 1, 1][:rank], "dilations": [1, 2, 1][:rank]}
        yield case("Conv", variant, [x, floats(6, 2, *window), floats(6)], group=2, **motion)
        yield case("ConvTranspose", variant, [x, floats(4, 3, *window), floats(6)], group=2, **motion)
        for ceil in (0, 1):
            options = {"kernel_shape": window, "ceil_mode": ceil, **motion}
            yield case("MaxPool", f"{variant}, ceil {ceil}", [x], 2, **options)
            yield case("AveragePool", f"{variant}, ceil {ceil}", [x], count_include_pad=1, **options)
    overhanging = {"kernel_shape": [5] * 3, "strides": [3] * 3, "dilations": [2] * 3, "ceil_mode": 1}
    yield case("AveragePool", "past the padding", [floats(1, 1, 11, 11, 11)], count_include_pad=1, **overhanging)
    yield case("ConvTranspose", "of a stated shape", [floats(1, 2, 4), floats(2, 3, 3)], strides=[2], output_shape=[8])
    yield case("MaxPool", "with ties", [codes(np.int8, 1, 2, 5, 5) // 32], 2, kernel_shape=[2, 2], pads=[1, 1, 1, 1])


def products():
    shapes = [((2, 3, 4), (4, 5)), ((4,), (2, 4, 5)), ((2, 3, 4), (4,)), ((2, 1, 3, 4), (3, 4, 2))]
    for left, right in shapes:
        inputs = [integers(np.int64, -9999, 9999, *left), integers(np.int64, -9999, 9999, *right)]
        yield case("MatMul", f"of integers, {left} by {right}", inputs, atol=0)
    equations = {
        "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "bqc,bchw->bqhw": [(2, 3, 4), (2, 4, 5, 6)],
        "...ij,...jk": [(2, 1, 3, 4), (1, 5, 4, 2)],
        "ij,jk,kl->li": [(2, 3), (3, 4), (4, 5)],
        "iij,k->jk": [(3, 3, 2), (4,)],
        "iii->i": [(3, 3, 3)],
        "ij,ij->i": [(3, 1), (3, 4)],
    }
    for equation, operands in equations.items():
        yield case("Einsum", equation, [floats(*shape) for shape in operands], equation=equation)
    yield case("Einsum", "of integers", list(integers(np.int32, -9999, 9999, 2, 3, 3)), atol=0, equation="ij,kj")


def integer_arithmetic():
    a, b = integers(np.int64, -(2**30), 2**30, 40), integers(np.int64, -(2**30), 2**30, 40)
    for operator in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Mod"):
        yield case(operator, "of wide integers", [a, b >> 9], atol=0)
    bases, exponents = np.int64([3, -3, 7, 2, 10, 0, -1, 46340]), np.int64([19, 19, 11, 30, 9, 0, 5, 2])
    yield case("Pow", "of integers", [bases, exponents], atol=0)
    yield case("Pow", "of integers, by a constant", [bases % 1000, np.int64(3)], atol=0)
    for operator in ("ReduceSum", "ReduceMax", "ReduceMean", "ReduceL1"):
        yield case(operator, "of wide integers", [(a >> 3).reshape(10, 4), np.int64([1])], atol=0)
    yield case("Pow", "of integers, by floats", [np.int64([3, 10, 16, 7]), np.float32([19, 0.5, -1, 11])], atol=0)


def indexing():
    for reduction in ("add", "mul", "max", "min"):
        inputs = [floats(4, 5), integers(np.int64, -4, 4, 9, 3), floats(9, 3)]
        yield case("ScatterElements", f"{reduction}, with repeats", inputs, reduction=reduction)
        inputs = [floats(3, 2, 4), integers(np.int64, -2, 2, 7, 2), floats(7, 4)]
        yield case("ScatterND", f"{reduction}, with repeats", inputs, reduction=reduction)
    for order in (0, 1):
        yield case("Unique", f"sorted {order}", [integers(np.int64, -9, 9, 6, 7)], 4, atol=0, sorted=order)
        yield case("Unique", f"of rows, sorted {order}", [integers(np.int64, 0, 2, 20, 3)], 4, axis=0, sorted=order)
    yield case("NonZero", "of zeros", [np.zeros((2, 3), np.float32)])
    yield case("TopK", "of a whole axis", [floats(3, 300), np.int64([300])], 2)


def regions():
    image, images = floats(2, 3, 9, 11), np.int64([0, 1, 1, 0])
    boxes = np.float32([[0, 0, 21, 17], [3.3, 2.1, 9.4, 15], [-6, -5, 30, 9], [5, 5, 5.4, 5.2]])
    for mode, ratio, corners in product(("avg", "max"), (0, 2), ("half_pixel", "output_half_pixel")):
        options = {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": corners}
        size = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
        yield case("RoiAlign", f"{mode}, ratio {ratio}, {corners}", [image, boxes, images], **options, **size)
    yield case("RoiAlign", "of no regions", [image, boxes[:0], images[:0]], sampling_ratio=2)


def near_zero():
    """Here a formula that cancels would lose every digit."""
    x = np.float32([1e-9, -1e-6, 3e-4, -0.02, 0.3, -0.9])
    for operator in ("Sinh", "Asinh", "Atanh", "Asin", "Tan"):
        yield case(operator, "near zero", [x], atol=0)
    yield case("Asinh", "far from zero", [np.float32([1e30, -1e25, 5e3])])
    yield case("Acosh", "far from zero", [np.float32([1e30, 1.0001, 5e3])])


def cases():
    for group in (recurrent, convolutions, products, integer_arithmetic, indexing, regions, near_zero):
        yield from group()
