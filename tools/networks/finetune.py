"""Teach the `convnet` expert further, on the output of sittings.py. Needs torch and onnx beside facequorum, and no GPU.

    python finetune.py sittings.npz start.onnx experts/facequorum/experts/methods/convnet.onnx

`start.onnx` is what convnet.py wrote. Its upper layers are briefly trained to imitate the teacher, to keep what they
knew, and to tell look-alikes apart. Its output is then replaced. People of one broad appearance share a large part of
their features, which would make them all score highly against each other, so most of that part is subtracted.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import torch
from convnet import HALF, Network, export, recolour
from onnx.numpy_helper import to_array
from sittings import outputs
from torch import nn
from torch.nn.functional import cross_entropy, normalize
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

FROZEN, RATE = 3, 0.004
FEATURES, HIDDEN, NEIGHBOURS, CENTRING = 128, 1024, 100, 0.6
PART_WEIGHTS = torch.tensor([1, 0.5, 0.6])
VIEW_CHANCES = torch.tensor([1, 1.3, 1, 0.6, 0.6])


def restored(path, examples):
    """The network of an 8-bit file. Its batch norms were folded away, and are measured again on `examples`."""
    graph = onnx.load(path).graph
    arrays = {each.name: torch.tensor(to_array(each)).float() for each in graph.initializer}
    nodes = {node.op_type: node for node in graph.node}
    layers = [node for node in graph.node if node.op_type == "QLinearConv"]

    def dequantised(node, bias):
        weights, scales = arrays[node.input[3]], arrays[node.input[4]]
        return weights * scales.view(-1, *[1] * (weights.dim() - 1)), arrays[bias] * scales * arrays[node.input[1]]

    net = Network(len(arrays[layers[1].input[3]])).eval().requires_grad_(False)
    pairs = [each for each in net.modules() if isinstance(each, nn.Sequential) and isinstance(each[0], nn.Conv2d)]
    hooks = []
    for (convolution, norm), node in zip(pairs, layers, strict=True):
        weights, bias = dequantised(node, node.input[8])
        lengths = weights.flatten(1).norm(dim=1).clamp(min=1e-12)
        convolution.weight.copy_(weights / lengths.view(-1, 1, 1, 1))

        def measure(norm, inputs, lengths=lengths, bias=bias):
            norm.running_var, norm.running_mean = torch.var_mean(inputs[0], (0, 2, 3))
            norm.weight.copy_(lengths * (norm.running_var + norm.eps).sqrt())
            norm.bias.copy_(bias + lengths * norm.running_mean)

        hooks.append(norm.register_forward_pre_hook(measure))
    linear, norm = net.layers[-2:]
    targets = linear.weight, linear.bias, norm.weight, norm.bias, norm.running_mean, norm.running_var
    values = (
        *dequantised(nodes["QGemm"], nodes["QGemm"].input[6]),
        *map(arrays.get, nodes["BatchNormalization"].input[1:]),
    )
    for target, value in zip(targets, values, strict=True):
        target.copy_(value)
    net(examples)
    for hook in hooks:
        hook.remove()
    return net.to(memory_format=torch.channels_last)


def pixels_of(windows):
    return windows.permute(0, 3, 1, 2).float()


@torch.no_grad()
def features_of(net, windows):
    """What the last linear layer is given."""
    return torch.cat([net.eval().layers[:6](pixels_of(batch) / 64 - 2) for batch in windows.split(64)])


def ridge(features, targets, damping):
    centred = features - features.mean(0)
    gram = centred.T @ centred
    return torch.linalg.solve(gram + damping * gram.diag().mean() * torch.eye(len(gram)), centred.T @ targets).T


def affine(weights, centre, value):
    """A linear layer that has this value at this centre."""
    layer = nn.Linear(*weights.shape[::-1]).requires_grad_(False)
    layer.weight.copy_(weights)
    layer.bias.copy_(value - weights @ centre)
    return layer


def widen(net, features, opinions):
    """Put a third part before the output's two, which starts as a linear guess at the teacher's embedding."""
    linear, norm = net.layers[-2:]
    guess = ridge(features.flatten(0, 1), opinions.repeat_interleave(2, 0), 2)
    weights = torch.cat([guess, linear.weight * (norm.weight / norm.running_var.sqrt())[:, None]])
    spreads = (features[:, 0] @ weights.T).std(0)
    linear, norm = nn.Linear(weights.shape[1], 3 * HALF, bias=False), nn.BatchNorm1d(3 * HALF)
    linear.weight.data, norm.weight.data = normalize(weights), 2 * normalize(spreads.view(3, HALF)).flatten()
    norm.running_var, norm.running_mean = torch.var_mean(features[:, 0] @ linear.weight.data.T, 0)
    net.layers[-2], net.layers[-1] = linear, norm


def loss(out, opinions, remembered, people):
    """`out` is of two views of each sitting. Sittings that were made from one real person are not told apart."""
    taught, kept, own = normalize(out.view(-1, 2, 3, HALF), dim=3).unbind(2)
    imitation, retention = (1 - (a * b[:, None]).sum(2).mean() for a, b in [(taught, opinions), (kept, remembered)])
    own, people, partners = own.flatten(0, 1), people.repeat_interleave(2), torch.arange(len(out)) ^ 1
    related = (people[:, None] == people).scatter(1, partners[:, None], False)
    return imitation + 0.3 * retention + 0.15 * cross_entropy((14 * own @ own.T).masked_fill(related, -99), partners)


def train(net, views, opinions, people, steps):
    """The running average of the weights. A batch is eight groups of eight sittings that `net` found alike."""
    features = torch.stack([features_of(net, views[:, view]) for view in (0, 1)], 1)
    halves = normalize(normalize(net.layers[6:](features.flatten(0, 1)).view(-1, 2, 2, HALF), dim=3).sum(1), dim=2)
    looks = halves.flatten(1)
    alike = torch.cat([(some @ looks.T).topk(min(400, len(looks))).indices for some in looks.split(1000)])
    widen(net, features, opinions)
    average = AveragedModel(net, multi_avg_fn=get_ema_multi_avg_fn(0.995))
    learning = list(net.layers[FROZEN:].requires_grad_().parameters())
    sizes = [each.square().mean().sqrt().item() if each.dim() > 1 else 0.05 for each in learning]
    groups = [{"params": [each], "lr": RATE * size} for each, size in zip(learning, sizes, strict=True)]
    optimiser = torch.optim.Adam(groups, fused=True)
    warm_up = torch.optim.lr_scheduler.LinearLR(optimiser, 0.05, total_iters=20)
    net.layers[6].train()  # only the dropout: a batch of look-alikes would mislead the batch norms
    for step in range(1, steps + 1):
        rows = alike[torch.randint(len(views), (8, 1)), torch.randint(alike.shape[1], (8, 8))].flatten()
        chosen = torch.multinomial(VIEW_CHANCES.expand(len(rows), -1), 2)
        out = net(recolour(pixels_of(views[rows[:, None], chosen].flatten(0, 1))))
        value = loss(out, opinions[rows], halves[rows, 0], people[rows])
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        warm_up.step()
        average.update_parameters(net)
        if step % 100 == 0:
            print(f"step {step}: loss {value.item():.3f}", flush=True)
    return average.module.eval().requires_grad_(False)


def narrow(net, features, opinions):
    """One linear layer that gives the main components of the output, once the teacher's part is fitted afresh."""
    linear, norm = net.layers[-2:]
    guess = ridge(features.flatten(0, 1), opinions.repeat_interleave(features.shape[1], 0), 2)
    weights = torch.cat([guess, (linear.weight * (norm.weight / norm.running_var.sqrt())[:, None])[HALF:]])
    mean = features.mean((0, 1))
    parts = ((features[:, 1] - mean) @ weights.T).view(-1, 3, HALF)
    scales = (PART_WEIGHTS / parts.norm(dim=2).mean(0)).repeat_interleave(HALF)
    components = torch.linalg.svd(parts.flatten(1) * scales, full_matrices=False).Vh[:FEATURES]
    turn = torch.linalg.qr(torch.randn(FEATURES, FEATURES)).Q  # evens out the features' ranges, for 8-bit integers
    return affine(turn @ components * scales @ weights, mean, 0)


def local_means(outputs, people):
    """For each view, the mean of the nearest sittings that were made from other real people."""
    cohort, means = outputs[:, 1], []
    for some, own in zip(outputs.split(200), people.split(200), strict=True):
        nearest = (some @ cohort.T - 2.0 * (own[:, None, None] == people)).topk(min(NEIGHBOURS, len(cohort))).indices
        means.append(cohort[nearest].mean(2))
    return torch.cat(means)


def imitate(inputs, targets, steps=2500):
    """A small perceptron that maps one to the other. Noise in its inputs keeps it from learning any one person."""
    net = nn.Sequential(nn.Linear(FEATURES, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, FEATURES))
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        rows = torch.randint(len(inputs), (256,))
        noisy = normalize(inputs[rows] + 0.04 * torch.randn(len(rows), FEATURES))
        optimiser.zero_grad()
        (net(noisy) - targets[rows]).square().sum(1).mean().backward()
        optimiser.step()
        schedule.step()
    return net.requires_grad_(False)


class Output(nn.Module):
    """A projection, less a share of its look-alikes' mean. The result's length is a separate measure of confidence."""

    def __init__(self, projection, local_mean, length):
        super().__init__()
        self.projection, self.local_mean, self.length = projection, local_mean, length

    def forward(self, features):
        direction = normalize(self.projection(features))
        return normalize(direction - CENTRING * self.local_mean(direction)) * self.length(features).clamp(min=0.05)


def confidence(net, start, windows):
    """A linear layer that gives the length of `start`'s output, which is short for faces that it cannot read."""
    some = windows[::20]
    noise = some.flatten(1, 2)[:, torch.randperm(some[0, ..., 0].numel())].view_as(some)
    windows = torch.cat([windows[::2], some.flip(1), some // 12, some // 24 + some[:, :1, :1] // 2, noise])
    lengths = torch.tensor(outputs(start.read_bytes(), windows.numpy())).view(-1, 2, HALF).norm(dim=2).mean(1)
    features = features_of(net, windows)
    return affine(ridge(features, lengths[:, None], 0.05), features.mean(0), lengths.mean())


def finish(net, start, views, opinions, people):
    """Replace the layers that were trained on top with the ones that ship."""
    features = torch.stack([features_of(net, each) for each in views.unbind(1)], 1)
    projection = narrow(net, features, opinions)
    directions = normalize(projection(features), dim=2)
    local_mean = imitate(directions.flatten(0, 1), local_means(directions, people).flatten(0, 1))
    del net.layers[-2:]
    net.layers.append(Output(projection, local_mean, confidence(net, start, views.flatten(0, 1))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("sittings", "start", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=400, help="more overfit the few real people")
    args = parser.parse_args()
    torch.manual_seed(0)
    sittings = {name: torch.from_numpy(array) for name, array in np.load(args.sittings).items()}
    views, opinions, people = sittings["views"], sittings["opinions"].float(), sittings["people"]
    opinions = normalize(opinions - opinions.mean(0))
    net = train(restored(args.start, pixels_of(views[:60].flatten(0, 1))), views, opinions, people, args.steps)
    finish(net, args.start, views[:, [0, 1, 3]], opinions, people)  # two photos, and one turned view
    export(net, views[:100], args.output)


if __name__ == "__main__":
    main()
