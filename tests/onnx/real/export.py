"""Exports published models with Optimum, in the layout that Transformers.js reads. A pattern picks some by name.

    pip install optimum-onnx onnxruntime pillow timm
    python tests/onnx/real/export.py [pattern] [--to FOLDER]
"""

import argparse
import re
from pathlib import Path

from optimum.exporters.onnx import main_export

TASKS = {
    "microsoft/resnet-50": "image-classification",
    "openai/whisper-tiny": "automatic-speech-recognition-with-past",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "text-generation-with-past",
    "google/vit-base-patch16-224": "image-classification",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": "text-classification",
    "facebook/detr-resnet-50": "object-detection",
}

# The merged decoder holds both of these.
UNMERGED = {"decoder_model.onnx", "decoder_with_past_model.onnx"}


def export(repo, folder):
    # The checkpoint holds DETR's backbone, which timm would otherwise download as well.
    overrides = {"use_pretrained_backbone": False} if TASKS[repo] == "object-detection" else {}
    main_export(repo, folder, task=TASKS[repo], do_validation=False, **overrides)
    (folder / "onnx").mkdir(exist_ok=True)
    for file in list(folder.glob("*.onnx*")):
        if file.name in UNMERGED:
            file.unlink()
        else:
            file.replace(folder / "onnx" / file.name)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("pattern", nargs="?", default="")
parser.add_argument("--to", type=Path, default=Path.home() / ".cache/webgemm/models/exported")
arguments = parser.parse_args()
for repo in TASKS:
    if re.search(arguments.pattern, repo):
        export(repo, arguments.to / repo.split("/")[1])
