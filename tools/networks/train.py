"""Train the landmark refiner or the spotter on the output of pack.py. Needs torch and onnx beside facequorum.

    python train.py refiner album.npz vision/facequorum/vision/refiner.onnx

At full size it wants a GPU with 20 GB. `--share` makes fewer examples and smaller batches, for a CPU.
"""

import argparse
import multiprocessing
from importlib import import_module
from itertools import chain, islice, repeat
from pathlib import Path

import cv2
import numpy as np
import torch
from scenes import Album
from torch import nn

HELD_OUT, PIECE = 200, 2000
_albums = {}


def _piece(job):
    task, held_out, seed = job
    rng, make = np.random.default_rng(seed), import_module(task).examples
    made = islice(chain.from_iterable(map(make, repeat(_albums[held_out]), repeat(rng))), PIECE)
    return [np.array(part, np.float16) for part in zip(*made, strict=True)]


def _layer(inputs, outputs, stride):
    return nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["refiner", "spotter"])
    parser.add_argument("album", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--share", type=float, default=1.0)
    args = parser.parse_args()
    task, steps, packed = import_module(args.task), args.steps, dict(np.load(args.album))
    batch = int(task.BATCH * args.share)
    cv2.setNumThreads(1)
    _albums.update({True: Album(packed, slice(HELD_OUT)), False: Album(packed, slice(HELD_OUT, None))})
    jobs = [(args.task, seed == 0, seed) for seed in range(2 + int(task.EXAMPLES * args.share) // PIECE)]
    with multiprocessing.get_context("fork").Pool() as pool:
        pieces = pool.map(_piece, jobs, 1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs, targets = (torch.cat([torch.tensor(a).to(device) for a in part]) for part in zip(*pieces, strict=True))
    inputs = inputs[:, None]

    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    net = task.network(_layer).to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        rows = torch.randint(PIECE, len(inputs), (batch,), device=device)
        gain = torch.exp(0.1 * torch.randn(batch, 1, 1, 1, device=device))
        with torch.autocast(device, torch.bfloat16):
            hidden = net[:-1](inputs[rows] * gain)
        value = task.loss(net[-1](hidden.float()), targets[rows].float())
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        schedule.step()
        if step % 2000 == 0:
            print(f"{args.task} step {step}: loss {value.item():.3f}", flush=True)

    net.eval().to("cpu", memory_format=torch.contiguous_format)
    example = (torch.zeros(1, 1, task.SIDE, task.SIDE),)
    names = {"input_names": ["grey"], "dynamic_axes": {"grey": task.FREE_AXES}}
    torch.onnx.export(net, example, args.output, opset_version=17, dynamo=False, **names)
    with torch.no_grad():
        print("held out:", task.report(net(inputs[:PIECE].float().cpu()), targets[:PIECE].float().cpu()))


if __name__ == "__main__":
    main()
