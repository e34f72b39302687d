#!/usr/bin/env python3
"""Prints PyTorch's milliseconds for a training step on a GPU, in each of its fastest modes.

The whole step is one CUDA graph, on a batch that is on the card already.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "apps/bench"))
from torch_decoders import BYTES, CONTEXT, LanguageModel
from torch_families import make_model

MODES = ["graph", "graph, channels last", "compiled graph, channels last"]


def record_step(flags: argparse.Namespace, mode: str):
    """The graph, and the function that keeps its tensors alive."""
    layout = torch.channels_last if "channels last" in mode else torch.contiguous_format
    if flags.model.startswith(("gpt", "llama")):
        network = LanguageModel(flags.model, flags.activation)
        inputs = torch.randint(BYTES, (flags.batch_size, CONTEXT), device="cuda")
        labels = inputs.roll(-1, 1).flatten()
    else:
        network = make_model(flags.model, flags.activation, flags.image_size)
        shape = (flags.batch_size, 3, flags.image_size, flags.image_size)
        inputs = torch.randn(shape).to("cuda", memory_format=layout)
        labels = torch.randint(10, (flags.batch_size,), device="cuda")
    network.to("cuda", memory_format=layout)
    adam = torch.optim.Adam(network.parameters(), fused=True, capturable=True)
    if "compiled" in mode:
        network.compile()

    def step() -> None:
        adam.zero_grad()
        torch.nn.functional.cross_entropy(network(inputs), labels).backward()
        adam.step()

    # Warming up must happen on a stream other than the default one.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(5):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph, step


def ms_per_step(flags: argparse.Namespace, mode: str) -> float:
    """As in wick: the median, and the card is waited for once in ten steps."""
    graph, _step = record_step(flags, mode)
    rounds = []
    for _ in range(20):
        start = time.perf_counter()
        for _ in range(10):
            graph.replay()
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - start) * 100)
    return statistics.median(rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet20")
    parser.add_argument("--activation", default="silu")
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--image-size", type=int, default=32)
    parser.add_argument("--no-tf32", action="store_true", help="as for wick")
    flags = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = not flags.no_tf32
    times = {mode: ms_per_step(flags, mode) for mode in MODES}
    print(json.dumps({"version": torch.__version__, "ms_per_step": times}))


if __name__ == "__main__":
    main()
