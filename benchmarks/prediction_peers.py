"""The scripts that `predicting` compares with. They label each utterance without its context.

    python benchmarks/prediction_peers.py transformers TABLE
    python benchmarks/prediction_peers.py build-int8 DIRECTORY
    python benchmarks/prediction_peers.py int8 TABLE DIRECTORY

Their classification heads are untrained, which does not change their speed.
"""

import csv
import os
import sys
from itertools import batched
from pathlib import Path

BATCH_SIZE = 32
GPU_BATCH_SIZE = 256


def read_sorted_texts(table):
    with Path(table).open(newline="", encoding="utf-8") as file:
        return sorted((row["text"] for row in csv.DictReader(file)), key=len)


def load_classifier(name, **options):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    from emocue.infra.hub import locate_model

    directory = locate_model(name)
    model = AutoModelForSequenceClassification.from_pretrained(directory, num_labels=7, **options)
    return AutoTokenizer.from_pretrained(directory), model


def classify_texts(tokenizer, model, texts, batch_size):
    import torch

    labels = []
    with torch.inference_mode():
        for batch in batched(texts, batch_size, strict=False):
            inputs = tokenizer(list(batch), padding=True, truncation=True, return_tensors="pt")
            labels += model(**inputs.to(model.device)).logits.argmax(1).tolist()
    return labels


def run_transformers(table):
    classifier = load_classifier("FacebookAI/roberta-base", dtype="float32")
    print(*classify_texts(*classifier, read_sorted_texts(table), BATCH_SIZE))


def build_int8(directory):
    """Export distilroberta with onnxruntime's standard dynamic quantisation."""
    import torch

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime.quantization import quantize_dynamic

    directory = Path(directory)
    tokenizer, model = load_classifier("distilbert/distilroberta-base", attn_implementation="eager")
    tokenizer.backend_tokenizer.save(str(directory / "tokenizer.json"))
    inputs = dict(tokenizer(["Hello.", "How are you?"], padding=True, return_tensors="pt"))
    axes = dict.fromkeys(inputs, ("batch", "tokens"))
    program = torch.onnx.export(model.eval(), kwargs=inputs, dynamic_shapes=axes, verbose=False)
    graph = program.model_proto
    del graph.graph.value_info[:]  # The quantiser infers shapes again, and rejects these.
    quantize_dynamic(graph, directory / "model.onnx")


def run_int8(table, directory):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy as np
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{directory}/tokenizer.json")
    tokenizer.enable_padding(pad_id=1)
    tokenizer.enable_truncation(512)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.process_cpu_count()
    session = onnxruntime.InferenceSession(f"{directory}/model.onnx", options)
    for batch in batched(read_sorted_texts(table), BATCH_SIZE, strict=False):
        encodings = tokenizer.encode_batch(list(batch))
        inputs = {
            "input_ids": np.array([encoding.ids for encoding in encodings]),
            "attention_mask": np.array([encoding.attention_mask for encoding in encodings]),
        }
        print(*session.run(None, inputs)[0].argmax(1))


if __name__ == "__main__":
    commands = {"transformers": run_transformers, "build-int8": build_int8, "int8": run_int8}
    commands[sys.argv[1]](*sys.argv[2:])
