"""Exports the models of `--onnx` at full size with seeded weights, for a machine that cannot download the real ones.

It needs PyTorch, Transformers 4.57 or 5, and onnx. The graphs have the inputs and outputs that Optimum gives them.

    python bench/onnx/export-seeded.py FOLDER [pattern]
    npm run bench -- --onnx --backend webgpu --exported FOLDER
"""

import argparse
import hashlib
import io
import multiprocessing
import os
import re
import sys
import time
import traceback
import warnings
from pathlib import Path

import onnx
import torch
import transformers as hf
from safetensors.torch import save_file

OPSET = 17
TEXT_AXES = {0: "batch_size", 1: "sequence_length"}
IMAGE_AXES = {0: "batch_size", 2: "height", 3: "width"}


def seeded(model):
    """Vectors start as all ones or all zeros, which the exporter would share or leave out."""
    for name, vector in model.state_dict().items():
        if vector.ndim == 1 and vector.is_floating_point():
            vector += 0.02 * torch.randn_like(vector)
            # As in a trained ResNet, a block adds little to its input. Otherwise the activations grow without bound.
            if name.endswith("layer.2.normalization.weight"):
                vector *= 0.2
    return model.eval()


class Function(torch.nn.Module):
    """A function of named tensors, with the model that holds its weights."""

    def __init__(self, model, names, function):
        super().__init__()
        self.model, self.names, self.function = model, names, function

    def forward(self, *tensors):
        return tuple(self.function(**dict(zip(self.names, tensors))))


def trace(model, function, inputs, outputs):
    """`inputs` maps names to an example and its free axes, and `outputs` names to free axes."""
    file = io.BytesIO()
    torch.onnx.export(
        Function(model, list(inputs), function).eval(),
        tuple(example for example, _ in inputs.values()),
        file,
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes={name: axes for name, (_, axes) in inputs.items()} | outputs,
        opset_version=OPSET,
        dynamo=False,
    )
    return file.getvalue()


def trace_encoder(model, inputs, outputs):
    def encode(**given):
        result = model(**given)
        return [result[name] for name in outputs]

    return trace(model, encode, inputs, outputs)


def trace_vision(model, outputs=("logits",)):
    inputs = {"pixel_values": (torch.randn(1, 3, 224, 224), IMAGE_AXES)}
    return trace_encoder(seeded(model), inputs, {name: {0: "batch_size"} for name in outputs})


def cache_ports(layers, heads, length, kind=""):
    """The inputs and the outputs of one kind of cache."""
    names = [f"{layer}.{kind}{part}" for layer in range(layers) for part in ("key", "value")]
    axes = lambda age: {0: "batch_size", 2: f"{age}_{kind[:-1]}_length"}
    past = {f"past_key_values.{name}": (torch.randn(1, heads, length, 64), axes("past")) for name in names}
    return past, {f"present.{name}": axes("present") for name in names}


def cache_of(given, kind=""):
    tensors = [tensor for name, tensor in given.items() if name.startswith("past") and kind in name]
    cache = hf.DynamicCache()
    for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2])):
        # Filled in place: `update` would leave a concatenation with nothing in the graph.
        cache.update(keys, values, layer)
        cache.layers[layer].keys, cache.layers[layer].values = keys, values
    return cache


def tensors_in(cache):
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def traceable_mask(input_ids, cache, padding=None):
    """Transformers 4 makes its causal mask with vmap, which cannot be traced, unless it is given a whole one."""
    if not hf.__version__.startswith("4."):
        return padding
    columns = torch.arange(cache.get_seq_length() + input_ids.shape[1])
    visible = (columns <= columns[-input_ids.shape[1] :, None])[None, None]
    if padding is not None:
        visible = visible & padding[:, None, None].bool()
    return torch.where(visible, 0.0, torch.finfo(torch.float32).min)


def tokens(count, axes=TEXT_AXES):
    return torch.ones(1, count, dtype=torch.int64), axes


def minilm(folder):
    config = hf.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    config._attn_implementation = "eager"
    model = seeded(hf.BertModel(config, add_pooling_layer=False))
    save_file(model.state_dict(), folder / "model.safetensors")
    inputs = {name: tokens(8) for name in ("input_ids", "attention_mask", "token_type_ids")}
    yield "model", trace_encoder(model, inputs, {"last_hidden_state": TEXT_AXES})


def resnet(_):
    yield "model", trace_vision(hf.ResNetForImageClassification(hf.ResNetConfig(num_labels=1000)))


def vit(_):
    model = hf.ViTForImageClassification(hf.ViTConfig(num_labels=1000))
    yield "model", trace_vision(model)


def detr(_):
    backbone = hf.ResNetConfig(out_features=["stage4"])
    no_timm = {"use_timm_backbone": False, "use_pretrained_backbone": False, "backbone": None}
    model = hf.DetrForObjectDetection(hf.DetrConfig(backbone_config=backbone, num_labels=91, **no_timm))
    yield "model", trace_vision(model, ("logits", "pred_boxes"))


def smollm2(_):
    shape = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
    config = hf.LlamaConfig(vocab_size=49152, num_hidden_layers=30, tie_word_embeddings=True, **shape)
    model = seeded(hf.LlamaForCausalLM(config))

    def step(input_ids, attention_mask, position_ids, **past):
        cache = cache_of(past)
        mask = traceable_mask(input_ids, cache, attention_mask)
        result = model(input_ids, mask, position_ids, past_key_values=cache, use_cache=True)
        return [result.logits, *tensors_in(cache)]

    past, present = cache_ports(30, 3, 5)
    mask = tokens(8, {0: "batch_size", 1: "total_length"})
    inputs = {"input_ids": tokens(3), "attention_mask": mask, "position_ids": (torch.arange(5, 8)[None], TEXT_AXES)}
    yield "model", trace(model, step, inputs | past, {"logits": TEXT_AXES} | present)


def merged(first, later):
    """One graph that runs `later` if use_cache_branch is set, and else `first`. They share their weights."""
    weights = {}
    for graph in (first.graph, later.graph):
        names = {}
        for each in graph.initializer:
            names[each.name] = hashlib.sha1(f"{each.dims}".encode() + each.raw_data).hexdigest()
            each.name = names[each.name]
            weights[each.name] = each
        for node in graph.node:
            node.input[:] = [names.get(name, name) for name in node.input]

    outputs = list(first.graph.output)
    for output in outputs[len(later.graph.output) :]:
        nothing = onnx.helper.make_tensor("", onnx.TensorProto.FLOAT, [0, 6, 1, 64], [])
        later.graph.node.append(onnx.helper.make_node("Constant", [], [output.name], value=nothing))
        later.graph.output.append(onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, nothing.dims))
    branches = {
        name: onnx.helper.make_graph(graph.node, name, [], graph.output)
        for name, graph in (("then_branch", later.graph), ("else_branch", first.graph))
    }
    choice = onnx.helper.make_node("If", ["use_cache_branch"], [output.name for output in outputs], **branches)
    flag = onnx.helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1])
    inputs = {each.name: each for each in (*first.graph.input, *later.graph.input, flag)}
    graph = onnx.helper.make_graph([choice], "merged", list(inputs.values()), outputs, list(weights.values()))
    return onnx.helper.make_model(graph, opset_imports=first.opset_import, ir_version=first.ir_version)


def whisper(_):
    # The defaults are those of Whisper-tiny.
    model = seeded(hf.WhisperForConditionalGeneration(hf.WhisperConfig()))
    features = {"input_features": (torch.randn(1, 80, 3000), {0: "batch_size"})}
    yield "encoder_model", trace_encoder(model.model.encoder, features, {"last_hidden_state": {0: "batch_size"}})

    def step(input_ids, encoder_hidden_states, **past):
        cache = hf.EncoderDecoderCache(cache_of(past, "decoder"), cache_of(past, "encoder"))
        mask = traceable_mask(input_ids, cache)
        decoded = model.model.decoder(input_ids, mask, encoder_hidden_states, past_key_values=cache)
        made = tensors_in(cache.self_attention_cache) + ([] if past else tensors_in(cache.cross_attention_cache))
        return [model.proj_out(decoded.last_hidden_state), *made]

    own_past, own_present = cache_ports(4, 6, 5, "decoder.")
    cross_past, cross_present = cache_ports(4, 6, 16, "encoder.")
    states = {"encoder_hidden_states": (torch.randn(1, 16, 384), {0: "batch_size", 1: "encoder_length"})}
    outputs = {"logits": TEXT_AXES} | own_present
    first = trace(model, step, {"input_ids": tokens(3)} | states, outputs | cross_present)
    later = trace(model, step, {"input_ids": tokens(1)} | states | own_past | cross_past, outputs)
    yield "decoder_model_merged", merged(*map(onnx.load_from_string, (first, later))).SerializeToString()


# The slowest first.
EXPORTS = {
    "SmolLM2-135M-Instruct": smollm2,
    "whisper-tiny": whisper,
    "detr-resnet-50": detr,
    "vit-base-patch16-224": vit,
    "resnet-50": resnet,
    "all-MiniLM-L6-v2": minilm,
}


def export(folder):
    """Says whether it worked, so that one failure does not cost the other models."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(max(1, os.cpu_count() // len(EXPORTS)))
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    start = time.time()
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    try:
        for name, graph in EXPORTS[folder.name](folder):
            (folder / "onnx" / f"{name}.onnx").write_bytes(graph)
    except Exception:
        print(f"{folder.name} failed: {traceback.format_exc()}", file=sys.stderr)
        return False
    print(f"{folder.name}: {time.time() - start:.0f} s", flush=True)
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    folders = [arguments.folder / name for name in EXPORTS if re.search(arguments.pattern, name)]
    with multiprocessing.get_context("spawn").Pool(min(arguments.jobs, len(folders))) as pool:
        sys.exit(0 if all(pool.map(export, folders, chunksize=1)) else 1)
