"""The operators that ONNX Runtime's quantizers write. A result in codes may be one off, where it was near a tie."""

from itertools import product

import ml_dtypes
import numpy as np

from oracle import Constant, case, codes, floats, integers, scales

BYTES = (np.uint8, np.int8)


def matmul_nbits():
    for bits, (k, block), form in product((2, 4, 8), [(64, 32), (40, 16), (256, 128)], ("no", "packed", "float")):
        # ONNX Runtime takes no zero points of floats with 8 bits.
        if (bits, form) == (8, "float"):
            continue
        n, blocks = 6, -(-k // block)
        zeros = {
            "no": None,
            "packed": Constant(codes(np.uint8, n, -(-blocks * bits // 8))),
            "float": Constant(floats(n, blocks) + 2 ** (bits - 1)),
        }[form]
        weights = [Constant(codes(np.uint8, n, blocks, block * bits // 8)), Constant(scales(n, blocks)), zeros]
        inputs = [floats(2, 3, k), *weights, None, floats(n) if k == 40 else None]
        variant = f"{bits} bits, {k} in blocks of {block}, {form} zero points"
        yield case("com.microsoft.MatMulNBits", variant, inputs, atol=1e-4, K=k, N=n, bits=bits, block_size=block)


def matmul_bnb4():
    for kind, (k, n, block) in product((0, 1), [(32, 4, 16), (21, 5, 64)]):
        weights = [Constant(codes(np.uint8, -(-k * n // 2))), Constant(scales(-(-k * n // block)) * 50)]
        options = {"K": k, "N": n, "block_size": block, "quant_type": kind}
        yield case("com.microsoft.MatMulBnb4", f"type {kind}, {k} by {n}", [floats(3, k), *weights], **options)


def gather_block_quantized():
    operator, indices = "com.microsoft.GatherBlockQuantized", np.int64([[0, 19, -2], [17, 3, 3]])
    for bits, has_zeros in product((2, 4, 8), (False, True)):
        zeros = Constant(codes(np.uint8, 20, -(-3 * bits // 8))) if has_zeros else None
        inputs = [Constant(codes(np.uint8, 20, 48 * bits // 8)), indices, scales(20, 3), zeros]
        yield case(operator, f"{bits} bits in bytes, zero points {has_zeros}", inputs, bits=bits, block_size=16)
    nibbles = [(ml_dtypes.int4, -8), (ml_dtypes.uint4, 0)]
    for (dtype, low), gathered, quantized, has_zeros in product(nibbles, (0, 1), (0, 1), (False, True)):
        blocks = [(2, 40), (20, 3)][quantized]
        table, zeros = (Constant(integers(dtype, low, low + 16, *shape)) for shape in [(20, 40), blocks])
        inputs = [table, indices, scales(*blocks), zeros if has_zeros else None]
        variant = f"{dtype.__name__}, axes {gathered} and {quantized}, zero points {has_zeros}"
        yield case(operator, variant, inputs, gather_axis=gathered, quantize_axis=quantized, block_size=16)


def products():
    for dtype, shape in product(BYTES, [(), (6,)]):
        variant = f"{dtype.__name__}, scales of {shape}"
        a, a_scale, a_zero = codes(np.uint8, 3, 20), scales(), np.uint8(120)
        b, b_scale, b_zero = codes(dtype, 20, 6), scales(*shape), codes(dtype, *shape)
        result = [np.float32(0.3), np.uint8(128)]
        inputs = [floats(2, 3, 20), b, b_scale, b_zero, floats(6)]
        yield case("com.microsoft.DynamicQuantizeMatMul", variant, inputs, atol=1e-4)
        yield case("com.microsoft.DynamicQuantizeMatMul", f"{variant}, bare", inputs[:3], atol=1e-4)
        yield case("com.microsoft.MatMulIntegerToFloat", variant, [a, b, a_scale, b_scale, a_zero, b_zero, floats(6)])
        yield case("MatMulInteger", variant, [a, b, a_zero, b_zero], atol=0)
        yield case("QLinearMatMul", variant, [a, a_scale, a_zero, b, b_scale, b_zero, *result], atol=1)
        bias = integers(np.int32, -999, 999, 6)
        yield case("com.microsoft.QGemm", variant, [a, a_scale, a_zero, b, b_scale, b_zero, bias, *result], atol=1)
        inputs = [a.T, a_scale, a_zero, b.T, b_scale, b_zero, bias]
        yield case("com.microsoft.QGemm", f"{variant}, to floats", inputs, transA=1, transB=1, alpha=0.5)
        for rank in (1, 2):
            image, filters = codes(np.uint8, 2, 4, *[7] * rank), codes(dtype, 6, 2, *[3] * rank)
            inputs = [image, a_scale, a_zero, filters, b_scale, np.full(shape, 3, dtype), *result, bias]
            options = {"group": 2, "strides": [2] * rank, "pads": [1] * 2 * rank}
            yield case("QLinearConv", f"{variant}, {rank}-D", inputs, atol=1, **options)


def in_floats(dtype):
    def operand(*shape):
        return [codes(dtype, *shape), scales(), codes(dtype)]

    def check(operator, variant, inputs, **attributes):
        return case(f"com.microsoft.{operator}", f"{dtype.__name__}, {variant}", inputs, atol=1, **attributes)

    result, image = [np.float32(0.04), dtype(60)], operand(2, 3, 5, 6)
    unit = [np.float32(1 / 256), dtype(np.iinfo(dtype).min)]
    for operator in ("QLinearAdd", "QLinearMul"):
        yield check(operator, "broadcast", [*image, *operand(6), *result])
    yield check("QLinearSigmoid", "plain", [*image, *unit])
    yield check("QLinearLeakyRelu", "plain", [*image, *result], alpha=0.2)
    for opset in (11, 13):
        yield check("QLinearSoftmax", f"opset {opset}", [*image, *unit], axis=1, opset=opset)
    for last in (0, 1):
        options = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 0], "strides": [2, 2], "channels_last": last}
        yield check("QLinearAveragePool", f"channels last {last}", [*image, *result], **options)
        yield check("QLinearGlobalAveragePool", f"channels last {last}", [*image, *result], channels_last=last)
    yield check("QLinearConcat", "plain", [*result, *operand(2, 3), *operand(2, 4)], axis=-1)
    yield check("QLinearWhere", "plain", [floats(2, 3) > 0, *operand(2, 3), *operand(3), *result])
    yield check("QuantizeLinear", "by channel", [floats(2, 3), scales(3), codes(dtype, 3)], axis=1)
    yield case("com.microsoft.DequantizeLinear", dtype.__name__, [codes(dtype, 2, 3), scales(3), codes(dtype, 3)], axis=1)


def dynamic_lstm():
    for dtype, (direction, count), by_column in product(BYTES, [("forward", 1), ("bidirectional", 2)], (False, True)):
        shape = (count, 16) if by_column else (count,)
        matrices = [Constant(codes(dtype, count, depth, 16)) for depth in (5, 4)]
        zero = Constant(np.full(shape, 128 if dtype == np.uint8 else 0, dtype))
        parameters = [Constant(scales(*shape) / 3), zero, Constant(scales(*shape) / 3), zero]
        inputs = [floats(3, 2, 5), *matrices, floats(count, 32), None, *floats(2, count, 2, 4), None, *parameters]
        variant = f"{dtype.__name__}, {direction}, by column {by_column}"
        yield case("com.microsoft.DynamicQuantizeLSTM", variant, inputs, 3, atol=1e-4, hidden_size=4, direction=direction)


def cases():
    for group in (matmul_nbits, matmul_bnb4, gather_block_quantized, products, dynamic_lstm):
        yield from group()
    for dtype in BYTES:
        yield from in_floats(dtype)
