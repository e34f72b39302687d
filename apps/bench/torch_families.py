"""wick's other families in PyTorch, with the tensor names of wick's weight files.

They are for timing, so they keep PyTorch's own first weights and leave out dropout.
"""

import re
from collections import OrderedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_resnet import ACTIVATIONS, ResNet

CLASSES = 10
HEAD_WIDTH = 32


def chain(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


class MeanOver(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(self.axes)


class Projected(nn.Module):
    """A block of the four-stage ResNets. A unit is (outputs, filter size, stride)."""

    def __init__(self, inputs: int, units: list[tuple[int, int, int]], activation: str) -> None:
        super().__init__()
        self.branch: list[nn.Module] = []
        channels = inputs
        for number, (outputs, size, stride) in enumerate(units, start=1):
            unit = chain(
                conv=conv(channels, outputs, size, stride),
                bn=nn.BatchNorm2d(outputs),
                act=ACTIVATIONS[activation](),
            )
            for name, layer in unit.named_children():
                self.add_module(f"{name}{number}", layer)
                self.branch.append(layer)
            channels = outputs
        stride = max(unit[2] for unit in units)
        self.downsample = nn.Sequential()
        if stride > 1 or channels != inputs:
            self.downsample.extend([conv(inputs, channels, 1, stride), nn.BatchNorm2d(channels)])

    def forward(self, x: Tensor) -> Tensor:
        shortcut = self.downsample(x)
        for layer in self.branch[:-1]:
            x = layer(x)
        return self.branch[-1](x + shortcut)


def four_stage_resnet(depth: int, is_imagenet: bool, activation: str) -> nn.Module:
    network = chain(
        conv1=conv(3, 64, 7, 2) if is_imagenet else conv(3, 64, 3),
        bn1=nn.BatchNorm2d(64),
        act1=ACTIVATIONS[activation](),
        pool=nn.MaxPool2d(3, 2, 1) if is_imagenet else nn.Identity(),
    )
    channels = 64
    for stage, blocks in enumerate((2, 2, 2, 2) if depth == 18 else (3, 4, 6, 3)):
        layer, width = nn.Sequential(), 64 * 2**stage
        for stride in [2 if stage > 0 else 1] + [1] * (blocks - 1):
            basic = [(width, 3, stride), (width, 3, 1)]
            units = [(width, 1, 1), basic[0], (4 * width, 1, 1)] if depth == 50 else basic
            layer.append(Projected(channels, units, activation))
            channels = units[-1][0]
        network.add_module(f"layer{stage + 1}", layer)
    network.add_module("mean", MeanOver(2, 3))
    network.add_module("fc", nn.Linear(channels, CLASSES))
    return network


class PreActivated(nn.Module):
    """A block of the wide ResNets."""

    def __init__(self, inputs: int, outputs: int, stride: int, activation: str) -> None:
        super().__init__()
        self.bn1, self.bn2 = nn.BatchNorm2d(inputs), nn.BatchNorm2d(outputs)
        self.act1, self.act2 = ACTIVATIONS[activation](), ACTIVATIONS[activation]()
        self.conv1, self.conv2 = conv(inputs, outputs, 3, stride), conv(outputs, outputs, 3)
        self.shortcut = None if inputs == outputs else conv(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        activated = self.act1(self.bn1(x))
        shortcut = x if self.shortcut is None else self.shortcut(activated)
        return self.conv2(self.act2(self.bn2(self.conv1(activated)))) + shortcut


def wide_resnet(depth: int, widening: int, activation: str) -> nn.Module:
    stages, channels = {}, 16
    for stage in range(3):
        layer, width = nn.Sequential(), 16 * widening * 2**stage
        for stride in [2 if stage > 0 else 1] + [1] * (depth // 6 - 1):
            layer.append(PreActivated(channels, width, stride, activation))
            channels = width
        stages[f"layer{stage + 1}"] = layer
    return chain(
        conv1=conv(3, 16, 3),
        **stages,
        bn=nn.BatchNorm2d(channels),
        act=ACTIVATIONS[activation](),
        mean=MeanOver(2, 3),
        fc=nn.Linear(channels, CLASSES),
    )


class Inverted(nn.Sequential):
    """A block of MobileNetV2."""

    def __init__(self, inputs: int, wide: int, outputs: int, stride: int, activation: str) -> None:
        depthwise = nn.Conv2d(wide, wide, 3, stride, 1, groups=wide, bias=False)
        convs = {"conv_pw": conv(inputs, wide, 1), "conv_dw": depthwise}
        last = "conv_pwl"
        if wide == inputs:
            convs, last = {"conv_dw": depthwise}, "conv_pw"
        layers: OrderedDict[str, nn.Module] = OrderedDict()
        for number, (name, layer) in enumerate(convs.items(), start=1):
            layers |= {name: layer, f"bn{number}": nn.BatchNorm2d(wide)}
            layers[f"act{number}"] = ACTIVATIONS[activation]()
        layers |= {last: conv(wide, outputs, 1), f"bn{len(convs) + 1}": nn.BatchNorm2d(outputs)}
        super().__init__(layers)
        self.has_shortcut = inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = super().forward(x)
        return y + x if self.has_shortcut else y


def mobilenet(is_imagenet: bool, activation: str) -> nn.Module:
    halving = {24, 32, 64, 160} if is_imagenet else {32, 64, 160}
    blocks, channels = nn.Sequential(), 32
    for width, count in {16: 1, 24: 2, 32: 3, 64: 4, 96: 3, 160: 3, 320: 1}.items():
        stage = nn.Sequential()
        for stride in [2 if width in halving else 1] + [1] * (count - 1):
            wide = channels * (6 if width > 16 else 1)
            stage.append(Inverted(channels, wide, width, stride, activation))
            channels = width
        blocks.append(stage)
    return chain(
        conv_stem=conv(3, 32, 3, 2 if is_imagenet else 1),
        bn1=nn.BatchNorm2d(32),
        act1=ACTIVATIONS[activation](),
        blocks=blocks,
        conv_head=conv(channels, 1280, 1),
        bn2=nn.BatchNorm2d(1280),
        act2=ACTIVATIONS[activation](),
        mean=MeanOver(2, 3),
        classifier=nn.Linear(1280, CLASSES),
    )


class Airbench(nn.Module):
    def __init__(self, width: int, activation: str) -> None:
        super().__init__()
        self.whiten, self.act = nn.Conv2d(3, 24, 2), ACTIVATIONS[activation]()
        self.stages, channels = nn.Sequential(), 24
        for outputs in (max(32, width // 4), width, width):
            stage = chain(conv1=conv(channels, outputs, 3), pool=nn.MaxPool2d(2))
            stage.bn1, stage.act1 = nn.BatchNorm2d(outputs), ACTIVATIONS[activation]()
            stage.conv2 = conv(outputs, outputs, 3)
            stage.bn2, stage.act2 = nn.BatchNorm2d(outputs), ACTIVATIONS[activation]()
            self.stages.append(stage)
            channels = outputs
        self.fc = nn.Linear(width, CLASSES, bias=False)
        for name, x in self.named_parameters():
            x.requires_grad_(not re.search(r"(whiten|bn\d)\.weight", name))

    def forward(self, images: Tensor) -> Tensor:
        features = self.stages(self.act(self.whiten(images))).amax((2, 3))
        return self.fc(features) / self.fc.in_features


class Encoder(nn.Module):
    """A block of the vision transformers."""

    def __init__(self, width: int, is_gated: bool, activation: str) -> None:
        super().__init__()
        hidden = (width + 5) // 6 * 16 if is_gated else 4 * width
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = chain(qkv=nn.Linear(width, 3 * width), proj=nn.Linear(width, width))
        self.mlp = chain(
            fc1=nn.Linear(width, hidden),
            act=ACTIVATIONS[activation](),
            fc2=nn.Linear(hidden, width),
        )
        self.mlp.value = nn.Linear(width, hidden) if is_gated else None

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.attn.qkv(self.norm1(x)).view(*x.shape[:2], 3, -1, HEAD_WIDTH)
        heads = F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4))
        x = x + self.attn.proj(heads.transpose(1, 2).reshape(x.shape))
        normalised = self.norm2(x)
        hidden = self.mlp.act(self.mlp.fc1(normalised))
        if self.mlp.value is not None:
            hidden = hidden * self.mlp.value(normalised)
        return x + self.mlp.fc2(hidden)


class VisionTransformer(nn.Module):
    def __init__(self, blocks: list[Encoder], width: int, image_size: int) -> None:
        super().__init__()
        patch = (image_size + 7) // 8
        self.patches = nn.Conv2d(3, width, patch, stride=patch)
        self.positions = nn.Parameter(torch.zeros((image_size // patch) ** 2, width))
        self.blocks, self.norm = nn.Sequential(*blocks), nn.LayerNorm(width)
        self.fc = nn.Linear(width, CLASSES)

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.patches(images).permute(0, 2, 3, 1).flatten(1, 2)
        return self.fc(self.norm(self.blocks(tokens + self.positions)).mean(1))


class Perceptron(nn.Module):
    def __init__(self, depth: int, width: int, activation: str, image_size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs in [3 * image_size**2] + [width] * (depth - 1):
            self.layers.append(chain(fc=nn.Linear(inputs, width), act=ACTIVATIONS[activation]()))
        self.fc = nn.Linear(width, CLASSES)

    def forward(self, images: Tensor) -> Tensor:
        return self.fc(self.layers(images.movedim(1, -1).flatten(1)))


def make_model(name: str, activation: str, image_size: int) -> nn.Module:
    """The network that wick's --model names, for images (N, 3, H, W)."""
    if found := re.fullmatch(r"resnet(18|34|50(?=-))(-imagenet)?", name):
        return four_stage_resnet(int(found[1]), bool(found[2]), activation)
    if found := re.fullmatch(r"resnet(\d+)", name):
        return ResNet(int(found[1]), activation)
    if found := re.fullmatch(r"wrn(\d+)-(\d+)", name):
        return wide_resnet(int(found[1]), int(found[2]), activation)
    if found := re.fullmatch(r"mobilenetv2(-imagenet)?", name):
        return mobilenet(bool(found[1]), activation)
    if found := re.fullmatch(r"airbench(\d+)", name):
        return Airbench(int(found[1]), activation)
    if found := re.fullmatch(r"vit(\d+)x(\d+)(-glu)?", name):
        blocks = [Encoder(int(found[2]), bool(found[3]), activation) for _ in range(int(found[1]))]
        return VisionTransformer(blocks, int(found[2]), image_size)
    if found := re.fullmatch(r"mlp(\d+)x(\d+)", name):
        return Perceptron(int(found[1]), int(found[2]), activation, image_size)
    raise ValueError(f"there is no PyTorch version of the model {name}")
