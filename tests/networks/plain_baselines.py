"""The four baselines written with loops and explicit matrices, one conversation at a time.

They share only the parameters with the fast versions, and have no windows or dropout.
"""

import math

import torch
from torch.func import functional_call
from torch.nn import functional as F

from emocue.networks.batch import IGNORE
from emocue.networks.dialoguecrn import DialogueCRN
from emocue.networks.m3net import M3Net
from emocue.networks.mmdfn import MMDFN
from emocue.networks.sacl import SACL
from tests.networks.padded_tsgcl import PaddedTSGCL
from tests.networks.samples import slice_batch


class PerConversation:
    def encode(self, batch):
        return self.map_conversations(self.encode_conversation, batch)

    def map_conversations(self, function, batch):
        stops = batch.conversation.bincount().cumsum(0).tolist()
        spans = zip([0, *stops], stops, strict=False)
        return torch.cat([function(slice_batch(batch, start, stop)) for start, stop in spans])


def run_lstm(lstm, x, perturbations=None):
    for layer in lstm.layers:
        weights = {k: p + (perturbations or {}).get(p, 0) for k, p in layer.named_parameters()}
        x, _ = functional_call(layer, weights, F.pad(x, (0, 1)))
    return x


def run_speaker_lstm(lstm, x, speaker, perturbations=None):
    states = x.new_zeros(len(x), lstm.width)
    for index in speaker.unique():
        states[speaker == index] = run_lstm(lstm, x[speaker == index], perturbations)
    return states


def run_dual_lstm(module, batch, perturbations=None):
    x = module.projection(torch.cat([batch.features[m] for m in module.modalities], dim=1))
    situation = run_lstm(module.situation, x, perturbations)
    speaker = run_speaker_lstm(module.speaker, x, batch.speaker, perturbations)
    return (x + situation, x + speaker) if module.skip else (situation, speaker)


def concatenate_nodes(nodes, present):
    """[M * n, D] and [M, n] to [n, M * D]."""
    return (nodes.unflatten(0, present.shape) * present[..., None]).transpose(0, 1).flatten(1)


class PlainDialogueCRN(PerConversation, DialogueCRN):
    def encode_conversation(self, batch):
        clues = []
        for module, memory in zip(
            self.cognition, run_dual_lstm(self.perception, batch), strict=True
        ):
            queries = []
            for query in self.query(memory):
                state = None
                for _ in range(module.step_count):
                    state = module.cell(query, state)
                    query = torch.cat([state[0], (memory @ state[0]).softmax(0) @ memory])
                queries.append(query)
            clues.append(torch.stack(queries))
        return torch.cat(clues, dim=1).relu()


class PlainSACL(PerConversation, SACL):
    def encode_conversation(self, batch):
        return torch.cat(run_dual_lstm(self.contexts, batch), dim=1).relu()

    def compute_pass(self, batch, targets, weight, perturbations=None):
        z = self.map_conversations(
            lambda one: torch.cat(run_dual_lstm(self.contexts, one, perturbations), dim=1), batch
        )
        labelled = targets.emotion != IGNORE
        unit, labels, terms = F.normalize(z[labelled]), targets.emotion[labelled], []
        for row, label in enumerate(labels):
            others = torch.arange(len(labels)) != row
            scores = (unit[others] @ unit[row] / self.settings.contrastive_temperature).exp()
            if (positive := labels[others] == label).any():
                terms.append(-(scores[positive] / scores.sum()).log().mean())
        loss = self.heads.compute_loss(z.relu(), batch, targets)
        return loss + weight * torch.stack(terms).mean()

    def loss(self, batch, targets):
        settings = self.settings
        clean = self.compute_pass(batch, targets, settings.contrastive_weight)
        perturbations = {}
        for lstm in (self.contexts.situation, self.contexts.speaker):
            for name in (
                "weight_ih_l0",
                "bias_ih_l0",
                "weight_ih_l0_reverse",
                "bias_ih_l0_reverse",
            ):
                parameter = getattr(lstm.layers[0], name)
                (gradient,) = torch.autograd.grad(clean, parameter, retain_graph=True)
                perturbations[parameter] = settings.perturbation_norm * gradient / gradient.norm()
        weight = settings.adversarial_contrastive_weight
        return clean + self.compute_pass(batch, targets, weight, perturbations)


class PlainMMDFN(PerConversation, MMDFN):
    def encode_conversation(self, batch):
        settings, fusion, nodes = self.settings, self.fusion, []
        for name, x in self.projections(batch).items():
            context = run_lstm(self.text_lstm, x) + x * settings.skip if name == "text" else x
            speaker = run_speaker_lstm(self.speaker_lstm, x, batch.speaker)
            nodes.append(context + settings.speaker_weights.get(name, 1) * speaker)
        present = batch.stack_presence(self.modalities).T
        (p,) = PaddedTSGCL.build_laplacian(self, torch.stack(nodes)[None], present[None])
        h = h0 = fusion.entry(torch.cat(nodes)).relu()
        state = None
        for number, w in enumerate(fusion.layers, 1):
            state, beta = fusion.gates(h, state), math.log(0.5 / number + 1)
            residual = (1 - settings.kappa) * p @ state[0] + settings.kappa * h0
            h = h + (beta * w(torch.cat([p @ state[0], h0], 1)) + (1 - beta) * residual).relu()
        return concatenate_nodes(torch.cat([torch.cat(nodes), h], dim=1), present).relu()


class PlainM3Net(PerConversation, M3Net):
    def encode_conversation(self, batch):
        inputs = self.projections(batch)
        if "text" in inputs:
            context = run_lstm(self.text_lstm, inputs["text"]) + self.speakers[batch.speaker]
            inputs["text"] = context + inputs["text"] * self.settings.skip
        x, present = torch.cat(list(inputs.values())), batch.stack_presence(self.modalities).T
        length, mask = present.shape[1], present.flatten()[:, None]
        modality, utterance = torch.arange(len(x)) // length, torch.arange(len(x)) % length
        # The incidence matrix: a column for each modality, then one for each utterance.
        incidence = torch.cat([F.one_hot(modality), F.one_hot(utterance)], dim=1) * mask.float()

        module, v = self.multivariate, self.entry(x)
        w = torch.cat([module.log_edge_weights.flatten().exp(), torch.ones(length)])
        weighted = incidence * module.log_node_weights.flatten().exp()[modality, None]
        for bias in module.biases:
            edges = weighted.T @ v / weighted.sum(0).clamp(min=1e-9)[:, None]
            v = F.leaky_relu(
                (incidence * w) @ edges / (incidence @ w).clamp(min=1e-9)[:, None] + bias
            )

        a, f = (incidence @ incidence.T).fill_diagonal_(0), self.entry(x)
        degree = a.sum(1).clamp(min=1)
        for gate in self.multifrequency.gates:
            pairs = torch.cat(torch.broadcast_tensors(f[:, None], f), dim=-1)
            r = (pairs @ gate.weight.flatten() + gate.bias.sum()).tanh()
            f = f + (a * r / (degree[:, None] * degree).sqrt()) @ f
        nodes = torch.cat([x, v, f] if self.settings.skip else [v, f], dim=1)
        return concatenate_nodes(nodes, present).relu()


PLAIN_NETWORKS = {
    "dialoguecrn": PlainDialogueCRN,
    "sacl": PlainSACL,
    "mmdfn": PlainMMDFN,
    "m3net": PlainM3Net,
}
