"""ONNX Runtime's operators of attention."""

from itertools import product

import numpy as np

from oracle import case, codes, floats, integers, outputs_of, scales

BATCH, HEADS, KEY_HEADS, SIZE = 2, 4, 2, 16
WIDTH = HEADS * SIZE


def tables(pairs):
    angles = floats(32, pairs) * 3
    return [np.cos(angles), np.sin(angles)]


def grouped(variant, tokens, lengths, cached, *, packed=False, size=SIZE, pairs=0, extras=(), **attributes):
    """`lengths` counts each sequence's keys, the new ones included, and `cached` is the length of the past."""
    batch, total = len(lengths), max(lengths)
    parts = [floats(batch, tokens, heads * size) for heads in (HEADS, KEY_HEADS, KEY_HEADS)]
    qkv = [np.concatenate(parts, 2), None, None] if packed else parts
    past = [None if cached is None else floats(batch, KEY_HEADS, cached, size) for _ in "kv"]
    optional = {
        "positions": integers(np.int64, 0, 32, batch, tokens),
        "bias": floats(batch, 1, tokens, total),
        "sinks": floats(HEADS),
    }
    inputs = [*qkv, *past, np.int32(lengths) - 1, np.int32(total), *(tables(pairs) if pairs else [None, None])]
    inputs += [value if name in extras else None for name, value in optional.items()]
    # What lies past the end of a sequence is left open.
    within = np.arange(max(total, cached or 0)) < np.array(lengths)[:, None]
    counted = [within[:, :tokens, None], within[:, None, :, None], within[:, None, :, None]]
    attributes |= {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": int(pairs > 0)}
    return case("com.microsoft.GroupQueryAttention", variant, inputs, 3, counted=counted, **attributes)


def group_query_attention():
    stages = {
        "a prompt with no cache": (5, [5, 5], None),
        "a prompt with an empty cache": (5, [5, 5], 0),
        "prompts of differing lengths": (5, [5, 3], 8),
        "a step": (1, [7, 7], 6),
        "a step with room to spare": (1, [7, 7], 12),
        "steps at differing positions": (1, [7, 4], 12),
        "a later prompt": (3, [9], 6),
    }
    features = {
        "plain": {},
        "packed": {"packed": True, "pairs": 8},
        "interleaved": {"pairs": 8, "rotary_interleaved": 1},
        "turned in part": {"size": 32, "pairs": 8},
        "with positions": {"pairs": 8, "extras": ["positions"]},
        "in a window": {"local_window_size": 3},
        "capped": {"softcap": 1.5, "scale": 0.4},
        "with a bias": {"extras": ["bias"]},
        "smooth": {"smooth_softmax": 1},
        "with sinks": {"extras": ["sinks"]},
        "with sinks in a window": {"extras": ["sinks", "bias"], "local_window_size": 3, "softcap": 2.0},
        "with wide heads": {"size": 264, "local_window_size": 3},
    }
    for (stage, lengths), (feature, options) in product(stages.items(), features.items()):
        yield grouped(f"{stage}, {feature}", *lengths, **options)


def normalized_heads():
    """The CPU provider has no such norms, so it is given heads that NumPy has normalized."""
    (q, k, v), weights, epsilons = floats(3, 1, 3, WIDTH), floats(2, SIZE), (0.5, 0.1)

    def normalized(x, scale, epsilon):
        heads = x.reshape(1, 3, HEADS, SIZE)
        return (heads / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon) * scale).reshape(x.shape)

    operator, options = "com.microsoft.GroupQueryAttention", {"num_heads": HEADS, "kv_num_heads": HEADS, "do_rotary": 1}
    rest = [v, None, None, np.int32([2]), np.int32(3), *tables(8)]
    plain = case(operator, "", [*map(normalized, (q, k), weights, epsilons), *rest], 3, **options)
    options |= {"qk_norm_epsilon": epsilons[0], "k_norm_epsilon": epsilons[1], "expected": outputs_of(plain)}
    yield case(operator, "with norms", [q, k, *rest, *[None] * 5, *weights], 3, **options)


def paddings(tokens, keys):
    flags = integers(np.int32, 0, 2, BATCH, tokens, keys)
    flags[..., 0] = 1
    return {"no mask": None, "ends": np.int32([keys, 2]), "flags": flags[:, 0], "flags for each query": flags}


def multi_head_attention():
    def attend(variant, inputs, outputs=1, **attributes):
        return case("com.microsoft.MultiHeadAttention", variant, inputs, outputs, num_heads=HEADS, **attributes)

    for (tokens, past), causal in product([(3, 0), (3, 4), (1, 4)], (0, 1)):
        for name, padding in paddings(tokens, tokens + past).items():
            qkv = [floats(BATCH, tokens, WIDTH) for _ in "qkv"]
            cache = [floats(BATCH, HEADS, past, SIZE) for _ in "kv" if past]
            inputs = [*qkv, floats(3 * WIDTH), padding, floats(1, HEADS, tokens, tokens + past), *cache]
            yield attend(f"{tokens} after {past}, {name}, causal {causal}", inputs, 3, unidirectional=causal)

    query, key = floats(BATCH, 3, WIDTH), floats(BATCH, 5, WIDTH)
    yield attend("across, with narrower values", [query, key, floats(BATCH, 5, 32), floats(2 * WIDTH + 32)], scale=0.1)
    yield attend("across, from a cache", [query, *floats(2, BATCH, HEADS, 5, SIZE), floats(3 * WIDTH)])
    yield attend("with a mild mask", [query, key, key, None, paddings(3, 5)["flags"]], mask_filter_value=-1.0)


def projected_attention():
    def attend(operator, variant, inputs, outputs=1, **attributes):
        return case(f"com.microsoft.{operator}", variant, inputs, outputs, num_heads=HEADS, atol=1e-4, **attributes)

    x, weights, bias = floats(BATCH, 3, 24), floats(24, 3 * WIDTH) / 5, floats(3 * WIDTH)
    for past, causal in product((0, 4), (0, 1)):
        cache = floats(2, BATCH, HEADS, past, SIZE) if past else None
        for name, padding in paddings(3, 3 + past).items():
            variant = f"after {past}, {name}, causal {causal}"
            inputs = [x, weights, bias, padding, cache, None if past else floats(BATCH, HEADS, 3, 3)]
            yield attend("Attention", variant, inputs, 2, unidirectional=causal)
        for dtype, shape in [(np.int8, ()), (np.uint8, (3 * WIDTH,))]:
            inputs = [codes(np.uint8, *x.shape), codes(dtype, *weights.shape), bias, scales(), scales(*shape) / 5]
            inputs += [paddings(3, 3 + past)["flags"], np.uint8(120), codes(dtype, *shape), cache]
            yield attend("QAttention", f"after {past}, {dtype.__name__}, causal {causal}", inputs, 2, unidirectional=causal)
    yield attend("Attention", "with ends and starts", [x, weights, bias, np.int32([3, 2, 1, 0])])
    yield attend("Attention", "with narrower values", [x, weights[:, :160], bias[:160]], qkv_hidden_sizes=[64, 64, 32])


def rotary_embedding():
    inputs = {"joined": floats(BATCH, 3, WIDTH), "in heads": floats(BATCH, HEADS, 3, SIZE)}
    places = {"an offset": np.int64([5]), "positions": integers(np.int64, 0, 32, BATCH, 3)}
    for (form, x), (given, positions), interleaved, pairs in product(inputs.items(), places.items(), (0, 1), (8, 4)):
        part = {"rotary_embedding_dim": 8, "num_heads": HEADS} if pairs == 4 else {}
        variant = f"{form}, {given}, {pairs} pairs, interleaved {interleaved}"
        yield case("com.microsoft.RotaryEmbedding", variant, [x, positions, *tables(pairs)], interleaved=interleaved, **part)


def cases():
    for group in (group_query_attention, normalized_heads, multi_head_attention, projected_attention, rotary_embedding):
        yield from group()
