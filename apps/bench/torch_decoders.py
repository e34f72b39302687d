"""wick's language models in PyTorch, for timing. They read bytes, and map (N, T) to (N·T, 256)."""

import re

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_resnet import ACTIVATIONS

CONTEXT, BYTES = 64, 256


class Layer(nn.Module):
    def __init__(self, width: int, is_llama: bool, activation: str) -> None:
        super().__init__()
        self.head_width = 64 if width >= 256 else 32
        self.norms = nn.ModuleList(make_norm(width, is_llama) for _ in range(2))
        self.is_gated = activation == "swiglu"
        self.act = ACTIVATIONS["silu" if self.is_gated else activation]()
        hidden = (width + 5) // 6 * 16 if self.is_gated else 4 * width
        sizes = {"qkv": (width, 3 * width), "proj": (width, width)}
        sizes |= {"fc1": (width, hidden), "fc2": (hidden, width)}
        sizes |= {"value": (width, hidden)} if self.is_gated else {}
        self.linear = nn.ModuleDict({name: nn.Linear(*s, bias=False) for name, s in sizes.items()})

    def forward(self, x: Tensor, turns: tuple[Tensor, Tensor] | None) -> Tensor:
        qkv = self.linear["qkv"](self.norms[0](x)).view(*x.shape[:2], -1, self.head_width)
        heads = list(qkv.transpose(1, 2).chunk(3, 1))
        if turns is not None:
            cos, sin = turns
            heads[:2] = (h * cos + h.roll(self.head_width // 2, -1) * sin for h in heads[:2])
        attended = F.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.linear["proj"](attended.transpose(1, 2).reshape(x.shape))
        normalised = self.norms[1](x)
        hidden = self.act(self.linear["fc1"](normalised))
        if self.is_gated:
            hidden = hidden * self.linear["value"](normalised)
        return x + self.linear["fc2"](hidden)


def make_norm(width: int, is_llama: bool) -> nn.Module:
    return nn.RMSNorm(width, 1e-5) if is_llama else nn.LayerNorm(width, bias=False)


class LanguageModel(nn.Module):
    def __init__(self, name: str, activation: str) -> None:
        super().__init__()
        depth, width = map(int, re.findall(r"\d+", name))
        self.is_llama = name.startswith("llama")
        self.tokens = nn.Parameter(0.02 * torch.randn(BYTES, width))
        self.layers = nn.ModuleList(Layer(width, self.is_llama, activation) for _ in range(depth))
        self.norm = make_norm(width, self.is_llama)
        if not self.is_llama:
            self.positions = nn.Parameter(torch.zeros(CONTEXT, width))
            return
        half = self.layers[0].head_width // 2
        angles = torch.outer(torch.arange(CONTEXT), 1e4 ** (-torch.arange(half) / half))
        self.cos = nn.Buffer(angles.cos().repeat(1, 2))
        self.sin = nn.Buffer(torch.cat([-angles.sin(), angles.sin()], 1))

    def forward(self, text: Tensor) -> Tensor:
        x = F.embedding(text, self.tokens)
        x = x if self.is_llama else x + self.positions
        for layer in self.layers:
            x = layer(x, (self.cos, self.sin) if self.is_llama else None)
        return F.linear(self.norm(x), self.tokens).flatten(0, 1)
