"""The networks of apps/examples in PyTorch, with the same tensor names. Each returns its loss."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 16, 3, padding=1), nn.Conv2d(16, 32, 3, padding=1)
        self.hidden, self.output = nn.Linear(7 * 7 * 32, 128), nn.Linear(128, 10)
        self.dropout = nn.Dropout(0.25)

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        """The images are (N, H, W, C), which PyTorch takes as its channels-last layout."""
        x = F.relu(F.max_pool2d(self.conv1(images.permute(0, 3, 1, 2)), 2))
        x = F.relu(F.max_pool2d(self.conv2(x), 2)).permute(0, 2, 3, 1).flatten(1)
        logits = self.output(self.dropout(F.relu(self.hidden(x))))
        return F.cross_entropy(logits, labels, label_smoothing=0.1)


class Autoencoder(nn.Module):
    def __init__(self, noise_like: Callable[[Tensor], Tensor] = torch.randn_like) -> None:
        super().__init__()
        self.encoder = nn.Linear(784, 400)
        self.to_mean, self.to_log_variance = nn.Linear(400, 20), nn.Linear(400, 20)
        self.decoder, self.to_logits = nn.Linear(20, 400), nn.Linear(400, 784)
        self.noise_like = noise_like

    def forward(self, images: Tensor) -> Tensor:
        x = images.flatten(1)
        hidden = F.relu(self.encoder(x))
        mean, log_variance = self.to_mean(hidden), self.to_log_variance(hidden)
        codes = mean + (0.5 * log_variance).exp() * self.noise_like(mean)
        logits = self.to_logits(F.relu(self.decoder(codes)))
        error = F.binary_cross_entropy_with_logits(logits, x, reduction="sum")
        return (error + 0.5 * (mean**2 + log_variance.exp() - 1 - log_variance).sum()) / len(x)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(64), nn.LayerNorm(64)
        self.qkv, self.project = nn.Linear(64, 192), nn.Linear(64, 64)
        self.expand, self.contract = nn.Linear(64, 256), nn.Linear(256, 64)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, 4, 16)).permute(2, 0, 3, 1, 4)
        heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.project(heads.transpose(1, 2).flatten(2))
        return x + self.contract(F.gelu(self.expand(self.norm2(x))))


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bytes, self.places = nn.Embedding(256, 64), nn.Embedding(64, 64)
        self.block1, self.block2 = Block(), Block()
        self.norm, self.head = nn.LayerNorm(64), nn.Linear(64, 256)

    def forward(self, text: Tensor) -> Tensor:
        x = self.bytes(text[:, :-1]) + self.places(torch.arange(text.size(1) - 1))
        logits = self.head(self.norm(self.block2(self.block1(x))))
        return F.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())
