"""The cases that ONNX Runtime answers: for its own operators, and for what ONNX's node tests leave out."""

from collections import Counter

import numpy as np

import attention
import fused
import quantized
import standard
from oracle import in_halves, outputs_of

# These are defined for f32 alone, or are tested with values that f16 cannot hold or tell apart.
NO_HALVES = {"DynamicQuantizeLSTM", "DynamicQuantizeMatMul", "QGemm", "Asinh", "Acosh", "TopK"}
# One case in this many of each operator comes in f16 too.
HALVES_EVERY = 5


def cases():
    seen = Counter()
    for module in (attention, fused, quantized, standard):
        for case in module.cases():
            yield case
            operator = case.model.graph.name
            if outputs_of(case)[0].dtype == np.float32 and operator not in NO_HALVES:
                if seen[operator] % HALVES_EVERY == 0:
                    yield in_halves(case)
                seen[operator] += 1
