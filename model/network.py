"""The default network: causal, dilated convolutions over one station's feature frames."""

import torch
from torch import nn

from firmware_py import features
from firmware_py.outputs import LAGS_S, PER_MOMENT

CHANNELS = 72
DILATIONS = (1, 2, 4, 8, 1, 2, 4)
CONTEXT = 2 * (1 + sum(DILATIONS))
"""The earlier frames that each output frame needs."""
LOG_MASS, FAR_LANE = PER_MOMENT, PER_MOMENT + 1
"""Outputs that only guide training, and are left out of the model file."""
TRAINED_PER_MOMENT = PER_MOMENT + 2


class Convolution(nn.Module):
    """An unpadded convolution in time, with batch normalisation, an optional skip, and ReLU.

    It is written as one matrix product, which on a CPU trains faster than `nn.Conv1d`.
    """

    def __init__(self, inputs: int, outputs: int, taps: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.taps, self.dilation, self.skip = taps, dilation, inputs == outputs
        self.context = (taps - 1) * dilation
        self.linear = nn.Linear(taps * inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs, momentum=0.03)
        nn.init.constant_(self.norm.weight, 0.3 if self.skip else 1)

    def branch(self, x: torch.Tensor) -> torch.Tensor:
        """The convolution alone: from (frames, views, inputs) to (fewer frames, views, outputs)."""
        frames, views, inputs = x.shape
        rows, flat = (frames - self.context) * views, x.flatten(0, 1)
        first, *others = torch.split(self.linear.weight, inputs, dim=1)
        y = flat[:rows] @ first.T
        for tap, weight in enumerate(others, 1):
            y = y.addmm_(flat[tap * self.dilation * views :][:rows], weight.T)
        return torch.unflatten(torch.relu_(self.norm(y)), 0, (-1, views))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """The branch, plus the newest input where the widths agree."""
        return self.branch(x) + x[self.context :] if self.skip else self.branch(x)


class Network(nn.Module):
    """An encoder, and a head that says what passed, when and how fast."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = [
            Convolution(features.WIDTH, 128),
            Convolution(128, CHANNELS, 3),
            *(Convolution(CHANNELS, CHANNELS, 3, dilation) for dilation in DILATIONS),
            Convolution(CHANNELS, 96),
        ]
        self.encoder = nn.Sequential(*self.layers)
        self.head = nn.Linear(96, len(LAGS_S) * TRAINED_PER_MOMENT)

    def padded(self, x: torch.Tensor) -> torch.Tensor:
        """From (views, frames, width) to time first, after a gap as long as the context."""
        return nn.functional.pad(x.transpose(0, 1), (0, 0, 0, 0, CONTEXT, 0)).contiguous()

    def embed(self, x: torch.Tensor) -> torch.Tensor:
        """From features (views, frames, width) to the encoder's (views, frames, channels)."""
        embedding: torch.Tensor = self.encoder(self.padded(x))
        return embedding.transpose(0, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """From features to (views, frames, moments, TRAINED_PER_MOMENT)."""
        return torch.unflatten(self.head(self.embed(x)), 2, (len(LAGS_S), -1))
