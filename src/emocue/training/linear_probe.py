"""Initialising the classifier rows of new emotions, by logistic regression on frozen features."""

import numpy as np
import torch
from torch.nn import functional as F

from emocue.inference.batching import Flags, group_by_size
from emocue.inference.runtime import collate_with_text
from emocue.networks.batch import IGNORE
from emocue.training.fitting import Examples, TrainingRun

L2_PENALTY = 10.0
"""In nats over all rows, for a change that moves a typical row's logit by one."""
MAX_ITERATIONS = 100


def fit_new_emotions(run: TrainingRun, examples: Examples, is_new: Flags) -> None:
    """Fit the emotion head's new rows in place. Fine-tuning alone moves them too slowly.

    Args:
        run: Holds the classifier.
        examples: The training examples.
        is_new: [emotions], true for those that the starting model lacks.
    """
    runtime, head = run.runtime, run.classifier.network.heads.emotion
    groups = group_by_size((one.example for one in examples), len, runtime.batch_rows)
    batches = (collate_with_text(runtime, group, run.untrained.weights) for group in groups)
    embeddings = np.concatenate([runtime.compute_embeddings(batch) for batch in batches])
    labels = np.concatenate([example.emotion for example in examples])
    x, target = (torch.from_numpy(array[labels != IGNORE]) for array in (embeddings, labels))

    logits = F.linear(x, head.weight.detach().cpu(), head.bias.detach().cpu())
    mean, scale = x.mean(0), x.var(0, correction=0).mean().sqrt().clamp(min=1e-6)
    mask = torch.from_numpy(is_new)
    # Square-root balancing, so that a rare new emotion is still predicted.
    counts = torch.bincount(target, minlength=len(mask)).clamp(min=1)
    class_weights = torch.where(mask, (counts.max() / counts).sqrt(), 1)
    weight = torch.zeros(head.weight.shape, requires_grad=True)
    bias = torch.zeros(len(mask), requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=MAX_ITERATIONS, line_search_fn="strong_wolfe"
    )

    def compute_loss() -> torch.Tensor:
        optimiser.zero_grad()
        change = F.linear((x - mean) / scale, weight, bias) * mask
        loss = F.cross_entropy(logits + change, target, class_weights, reduction="sum")
        loss = loss + L2_PENALTY * weight.square().sum() + 0.1 * bias.square().sum()
        loss.backward()
        return loss

    optimiser.step(compute_loss)
    with torch.no_grad():
        head.weight.add_((weight / scale).to(head.weight.device))
        head.bias.add_((bias - weight @ mean / scale).to(head.bias.device))
