"""The cases that ONNX Runtime answers: for its own operators, and for what ONNX's node tests leave out."""

import attention
import fused
import quantized
import standard


def cases():
    for module in (attention, fused, quantized, standard):
        yield from module.cases()
