"""A picture's features from the few places where it has just changed."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from rayward_nets.layers import PictureStack, frame_changes
from reward_model.settings import PATCH_FEATURES, PATCH_SIDE

PLACE_GAIN = 3.0
"""A place has one weight where a patch has a hundred, so it would otherwise be slow to matter."""
FAINT_CHANGE = 0.25
"""A patch counts in proportion up to this change, so those that only make up the number count for nothing."""
SUM_GAIN = 0.25


class PatchStack(PictureStack):
    """One small network judges the patch around each of the `count` pixels that changed most, and they are added up.

    A strided convolution has to learn an event anew at each offset from its grid. Here it always lies in the middle.
    """

    changes: Tensor

    def __init__(self, shape: Sequence[int], frames: int, count: int) -> None:
        super().__init__()
        channels, height, width = shape
        self._frames, self._count, self._side = frames, min(count, height * width), min(PATCH_SIDE, height, width)
        self.features = PATCH_FEATURES
        self.first = nn.Linear(channels * self._side**2, self.features)
        self.second = nn.Linear(self.features, self.features)
        self.rows = nn.Parameter(torch.zeros(height, 1, self.features))
        self.columns = nn.Parameter(torch.zeros(1, width, self.features))
        self.register_buffer("changes", frame_changes(frames, channels), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        images = images.float().contiguous()
        before, now = images.unflatten(1, (self._frames, -1))[:, -2:].unbind(1)
        sizes, places = (now - before).abs_().sum(1).flatten(1).topk(self._count, sorted=False)
        kernels = (self.changes.T @ self.first.weight.unflatten(1, (len(self.changes), -1))).flatten(1)
        biases = functional.embedding(places, PLACE_GAIN * (self.rows + self.columns).flatten(0, 1) + self.first.bias)
        responses = self.second((self._patches(images, places) @ kernels.T + biases).relu_()).relu()
        return SUM_GAIN * (responses * (sizes / FAINT_CHANGE).clamp(max=1).unsqueeze(2)).sum(1)

    def _patches(self, images: Tensor, places: Tensor) -> Tensor:
        """Gives [images, places, channels * pixels]. A patch that would cross the edge is moved inside."""
        side, (_, channels, height, width) = self._side, images.shape
        tops = (places // width - side // 2).clamp(0, height - side)
        lefts = (places % width - side // 2).clamp(0, width - side)
        steps = torch.arange(side, device=images.device)
        pixels = (tops * width + lefts).unsqueeze(2) + (width * steps.unsqueeze(1) + steps).flatten()
        patches = images.flatten(2).gather(2, pixels.flatten(1).unsqueeze(1).expand(-1, channels, -1))
        return patches.unflatten(2, pixels.shape[1:]).transpose(1, 2).flatten(2)
