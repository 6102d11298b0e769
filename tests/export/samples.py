import json
import os
import random
import subprocess
import sys

import numpy as np

import emocue
from emocue.core.conversation import Conversation, Utterance
from tests import toys

TURNS = [("Ann", "You came!"), ("Bo", "I had to.")]
# With None in sys.modules, a module can be neither found nor imported, as in a core install.
_CORE_ONLY_SCRIPT = f"""
import json, sys
sys.modules |= dict.fromkeys(["torch", "transformers", "peft", "onnx", "onnx_ir", "onnxscript"])
events, tasks = [], set()
sys.addaudithook(lambda event, _: events.append(event))
import emocue
try:
    model = emocue.load(sys.argv[1])
    result = model.predict({TURNS}, progress=lambda task, *_: tasks.add(task.split()[0]))
except emocue.EmocueError as error:
    print(json.dumps(dict(error=str(error))))
else:
    print(json.dumps(dict(
        probabilities=[turn.probabilities for turn in result],
        assembled="Preparing" in tasks,
        connections=events.count("socket.connect") + events.count("socket.getaddrinfo"),
    )))
"""


def generate_conversation(turn_count):
    rng = random.Random(turn_count)
    words = [word for own in toys.WORDS.values() for word in own]
    texts = (" ".join(rng.choices(words, k=rng.randint(1, 9))) for _ in range(turn_count))
    return Conversation(str(turn_count), tuple(Utterance(t, rng.choice("ABC")) for t in texts))


def train_small_model(corpus, **settings):
    return emocue.train(corpus, settings={"epochs": 1, "hidden": 16, "depth": 1, **settings})


def compute_probabilities(model, conversations):
    predictions = model.predict_conversations(conversations)
    return np.array([list(t.probabilities.values()) for p in predictions for t in p.turns])


def predict_turns(model):
    return [turn.probabilities for turn in model.predict(TURNS)]


def start_core_only_run(model, cache):
    """Start a process that labels TURNS without the train extra's modules."""
    environment = {"EMOCUE_CACHE": str(cache), "CUDA_VISIBLE_DEVICES": "", "EMOCUE_RUNTIME": "auto"}
    command = [sys.executable, "-c", _CORE_ONLY_SCRIPT, str(model)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment)


def read_report(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return json.loads(output)
