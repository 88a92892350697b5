"""The operators that ONNX Runtime's optimizer fuses."""

import math
from itertools import product

import numpy as np

from oracle import case, floats, integers, outputs_of


def activations():
    x, bias = floats(2, 3, 8) * 2, floats(8)
    yield case("com.microsoft.Gelu", "plain", [x])
    yield case("com.microsoft.BiasGelu", "plain", [x, bias])
    yield case("com.microsoft.FastGelu", "plain", [x])
    yield case("com.microsoft.FastGelu", "with a bias", [x, bias])
    yield case("com.microsoft.QuickGelu", "plain", [x])
    yield case("com.microsoft.QuickGelu", "as SiLU", [x], alpha=1.0)


def norms():
    x, (scale, shift, bias) = floats(2, 3, 8), floats(3, 8)
    for shape, biased in product([(2, 3, 8), (1, 3, 8), (3, 8)], (False, True)):
        variant, skip = f"with a residual of {shape}, biased {biased}", floats(*shape)
        extras = [shift, bias] if biased else []
        yield case("com.microsoft.SkipLayerNormalization", variant, [x, skip, scale, *extras], [0, 3], epsilon=0.1)
        yield case("com.microsoft.SkipSimplifiedLayerNormalization", variant, [x, skip, scale, *extras[1:]], [0, 3])
    yield case("SimplifiedLayerNormalization", "of the last axis", [x, scale], epsilon=0.1, stash_type=1)
    yield case("SimplifiedLayerNormalization", "of two axes", [x, floats(3, 8)], axis=1)

    ids, segments = integers(np.int32, 0, 9, 2, 3), integers(np.int32, 0, 2, 2, 3)
    words, places, mask = floats(9, 8), floats(9, 8), np.int32([[1, 1, 1], [1, 0, 0]])
    embeddings = {
        "without segments": [ids, None, words, places, None, scale, shift],
        "with a mask": [ids, segments, words, places, floats(2, 8), scale, shift, mask],
        "with positions": [ids, segments, words, places, floats(2, 8), scale, shift, mask, ids[::-1]],
        "with one row of positions": [ids, None, words, places, None, scale, shift, None, ids[:1]],
    }
    for variant, inputs in embeddings.items():
        yield case("com.microsoft.EmbedLayerNormalization", variant, inputs, 3)


def products():
    image, filters = floats(1, 4, 5, 6), floats(6, 2, 3, 3)
    named = {"Relu": [], "Tanh": [], "Sigmoid": [], "LeakyRelu": [0.2], "Clip": [-1.0, 2.0], "HardSigmoid": [0.3, 0.4]}
    for name, parameters in named.items():
        options = {"activation": name, "activation_params": parameters or None, "group": 2, "pads": [1, 0, 1, 0]}
        yield case("com.microsoft.FusedConv", name, [image, filters, floats(6), floats(1, 6, 5, 4)], **options)
        if name != "Clip":
            options = {"activation": name, **dict(zip(["activation_alpha", "activation_beta"], parameters))}
            yield case("com.microsoft.FusedGemm", name, [floats(3, 5), floats(4, 5), floats(4)], transB=1, **options)

    for flags in product((0, 1), repeat=4):
        options = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags))
        yield case("com.microsoft.FusedMatMul", f"{flags}", list(floats(2, 3, 3, 3, 3)), alpha=0.5, **options)
    yield case("com.microsoft.FusedMatMul", "by a matrix", [floats(2, 3, 5), floats(4, 5)], transB=1, alpha=2.0)


def group_norm(x):
    """Of [batch, height, width, channels], in two groups."""
    groups = x.reshape(len(x), -1, 2, x.shape[-1] // 2)
    centred = groups - groups.mean((1, 3), keepdims=True)
    return (centred / np.sqrt(centred.var((1, 3), keepdims=True) + 1e-5)).reshape(x.shape)


def for_gpus():
    """Only ONNX Runtime's GPU providers have these, so NumPy computes what their documents say."""
    x, residual, (scale, bias) = floats(2, 3, 4, 6), floats(2, 3, 4, 6), floats(2, 6)
    yield case("com.microsoft.BiasAdd", "plain", [x[0], bias, residual[0]], expected=[x[0] + bias + residual[0]])

    values, gates = np.split(x[0] + bias, 2, axis=-1)
    gated = values * gates * (1 + np.vectorize(math.erf)(gates / math.sqrt(2))) / 2
    yield case("com.microsoft.BiasSplitGelu", "plain", [x[0], bias], expected=[np.float32(gated)])

    y = group_norm(x) * scale + bias
    options = {"groups": 2, "activation": 1, "expected": [y / (1 + np.exp(-y))]}
    yield case("com.microsoft.GroupNorm", "channels last, with SiLU", [x, scale, bias], **options)
    options = {"groups": 2, "activation": 0, "channels_last": 0, "expected": [y.transpose(0, 3, 1, 2)]}
    yield case("com.microsoft.GroupNorm", "channels first", [x.transpose(0, 3, 1, 2), scale, bias], **options)

    residual = floats(2, 6)
    total = x + residual[:, None, None] + scale
    options = {"groups": 2, "activation": 0, "expected": [group_norm(total) * scale + bias, total]}
    yield case("com.microsoft.SkipGroupNorm", "plain", [x, scale, bias, residual, scale], 2, **options)

    filters, options = floats(4, 3, 2, 3), {"group": 2, "pads": [1, 0, 1, 1], "strides": [1, 2]}
    plain = case("Conv", "", [x.transpose(0, 3, 1, 2), filters.transpose(0, 3, 1, 2), bias[:4]], **options)
    options["expected"] = [outputs_of(plain)[0].transpose(0, 2, 3, 1)]
    yield case("com.microsoft.NhwcConv", "plain", [x, filters, bias[:4]], **options)


def cases():
    for group in (activations, norms, products, for_gpus):
        yield from group()
