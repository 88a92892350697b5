"""Writes Transformers' scores after each token, as rows of f32, into each folder's scores.bin.

Its input is a JSON object of each folder's tokens.
"""
import json
import sys

import torch
from transformers import AutoModelForCausalLM

torch.set_num_threads(1)
for folder, tokens in json.load(sys.stdin).items():
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation='eager', output_loading_info=True
    )
    missing = [key for key in report['missing_keys'] if 'vision_tower' not in key and 'projector' not in key]
    assert not missing and not report['unexpected_keys'], (folder, report)
    with torch.no_grad():
        model(torch.tensor([tokens])).logits[0].numpy().tofile(f'{folder}/scores.bin')
