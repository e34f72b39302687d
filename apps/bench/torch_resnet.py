"""wick's ResNets in PyTorch, to check its results and its speed against.

The names in state_dict() are those of wick's weight files, so either side loads the other's.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn


class CosMinusX(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.cos() - x


class MaxSigmoid(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.maximum(x.sigmoid())


class Swish(nn.Module):
    """x·sigmoid(βx), with β fixed or learned."""

    def __init__(self, beta: float, learned: bool = False) -> None:
        super().__init__()
        self.beta = nn.Parameter(torch.tensor([beta])) if learned else beta

    def forward(self, x: Tensor) -> Tensor:
        return x * (self.beta * x).sigmoid()


# The study's eleven, under wick's names. Where PyTorch has its own kernel for one, it is used.
STUDIED: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "lrelu": nn.LeakyReLU,
    "prelu": nn.PReLU,
    "softplus": nn.Softplus,
    "cosx": CosMinusX,
    "maxsig": MaxSigmoid,
    "silu": nn.SiLU,
    "lsilu": partial(Swish, 1.0, learned=True),
    **{f"silu{beta}": partial(Swish, beta) for beta in (0.5, 1.5, 2.0)},
}
ACTIVATIONS = STUDIED | {"gelu": nn.GELU, "relu6": nn.ReLU6}


def add_unit(
    owner: nn.Module, index: int, channels: tuple[int, int], stride: int, activation: str
) -> None:
    """Gives `owner` a 3×3 convolution, norm and activation: conv1, bn1 and act1 for index 1."""
    owner.add_module(f"conv{index}", nn.Conv2d(*channels, 3, stride, 1, bias=False))
    owner.add_module(f"bn{index}", nn.BatchNorm2d(channels[1]))
    owner.add_module(f"act{index}", ACTIVATIONS[activation]())


class Residual(nn.Module):
    """A block. One that halves the image also doubles the channels."""

    def __init__(self, channels: int, halves: bool, activation: str) -> None:
        super().__init__()
        self.halves = halves
        stride = 2 if halves else 1
        add_unit(self, 1, (channels // stride, channels), stride, activation)
        add_unit(self, 2, (channels, channels), 1, activation)
        for conv in (self.conv1, self.conv2):
            nn.init.normal_(conv.weight, std=(2 / (9 * channels)) ** 0.5)

    def forward(self, x: Tensor) -> Tensor:
        shortcut = x
        if self.halves:
            shortcut = nn.functional.pad(x[..., ::2, ::2], (0, 0, 0, 0, 0, x.size(1)))
        hidden = self.act1(self.bn1(self.conv1(x)))
        return self.act2(self.bn2(self.conv2(hidden)) + shortcut)


class ResNet(nn.Module):
    """Images (N, in_channels, H, W) to logits (N, classes), for a depth of 6n + 2."""

    def __init__(
        self, depth: int = 20, activation: str = "relu", in_channels: int = 3, classes: int = 10
    ) -> None:
        super().__init__()
        if depth < 8 or depth % 6 != 2:
            raise ValueError(f"the depth must be 6n + 2, not {depth}")
        add_unit(self, 1, (in_channels, 16), 1, activation)
        for stage, channels in enumerate((16, 32, 64), start=1):
            blocks = [
                Residual(channels, stage > 1 and i == 0, activation) for i in range(depth // 6)
            ]
            self.add_module(f"layer{stage}", nn.Sequential(*blocks))
        self.fc = nn.Linear(64, classes)
        nn.init.normal_(self.fc.weight, std=(2 / 64) ** 0.5)
        nn.init.zeros_(self.fc.bias)

    def forward(self, images: Tensor) -> Tensor:
        x = self.act1(self.bn1(self.conv1(images)))
        for stage in (self.layer1, self.layer2, self.layer3):
            x = stage(x)
        return self.fc(x.mean(dim=(-2, -1)))
