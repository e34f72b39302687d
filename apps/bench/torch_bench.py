"""`wick bench --json` for PyTorch: times one model in one mode, giving it its best case.

For each number on standard input, it times that many steps and prints a line of JSON.
"""

import argparse
import ctypes
import io
import json
import resource
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch_decoders import BYTES, CONTEXT, LanguageModel
from torch_families import make_model
from torch_resnet import ACTIVATIONS

WARM_UP_STEPS = {"cpu": 1, "cuda": 5}


def keep_heap() -> None:
    """Stops glibc from returning each step's tensors to the system, which costs page faults."""
    m_trim_threshold, m_mmap_max = -1, -4  # from <malloc.h>
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(m_trim_threshold, -1)
    mallopt(m_mmap_max, 0)


def in_onnx_runtime(network: torch.nn.Module, x: torch.Tensor, threads: int) -> Callable[[], None]:
    import onnxruntime

    file = io.BytesIO()
    torch.onnx.export(network, (x,), file, input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    inputs = {"x": x.contiguous().numpy()}
    return lambda: session.run(None, inputs)


def make_step(flags: argparse.Namespace) -> Callable[[], None]:
    """One step on a batch that is already on the device, so PyTorch pays for no augmentation."""
    layout = torch.contiguous_format if flags.mode == "eager" else torch.channels_last
    network: torch.nn.Module
    if flags.model.startswith(("gpt", "llama")):
        network = LanguageModel(flags.model, flags.activation)
        inputs = torch.randint(BYTES, (flags.batch_size, CONTEXT), device=flags.device)
        labels = inputs.roll(-1, 1).flatten()
    else:
        network = make_model(flags.model, flags.activation, flags.image_size)
        shape = (flags.batch_size, 3, flags.image_size, flags.image_size)
        inputs = torch.randn(shape).to(flags.device, memory_format=layout)
        labels = torch.randint(10, (flags.batch_size,), device=flags.device)
    network.to(flags.device, memory_format=layout).train(not flags.eval)
    if flags.mode == "onnxruntime":
        return in_onnx_runtime(network, inputs, flags.threads)
    adam = torch.optim.Adam(network.parameters(), fused=True)
    if flags.mode == "compile":
        network.compile(mode="reduce-overhead" if flags.device == "cuda" else "default")
    precision = torch.autocast(flags.device, torch.bfloat16, enabled=flags.mode == "bf16")

    def evaluate() -> None:
        with torch.inference_mode(), precision:
            network(inputs)

    def train() -> None:
        adam.zero_grad()
        with precision:
            loss = torch.nn.functional.cross_entropy(network(inputs), labels)
        loss.backward()
        adam.step()

    return evaluate if flags.eval else train


def seconds_per_step(step: Callable[[], None], steps: int, device: str) -> float:
    """As in wick: the median, and a GPU is waited for once in ten steps."""

    def timed(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            step()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    group = 10 if device == "cuda" else 1
    return statistics.median(timed(min(group, steps - done)) for done in range(0, steps, group))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet20")
    parser.add_argument("--activation", default="relu", choices=[*ACTIVATIONS, "swiglu"])
    parser.add_argument(
        "--mode",
        required=True,
        choices=["eager", "channels-last", "compile", "bf16", "onnxruntime"],
    )
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--image-size", type=int, default=32)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--eval", action="store_true")
    flags = parser.parse_args()

    keep_heap()
    torch.set_flush_denormal(True)  # as wick's kernels do
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.set_num_threads(flags.threads)
    step = make_step(flags)
    seconds_per_step(step, WARM_UP_STEPS[flags.device], flags.device)
    for line in sys.stdin:
        seconds = seconds_per_step(step, int(line), flags.device)
        result = {
            "ms_per_step": 1e3 * seconds,
            "peak_memory_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            "version": torch.__version__,
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
