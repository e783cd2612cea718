"""A picture's features from the few places where it has just changed."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from rayward_nets.layers import PictureStack, frame_changes
from reward_model.settings import PATCH_FEATURES, patch_side

PLACE_GAIN = 3.0
"""A place has one weight where a patch has a hundred, so it would otherwise be slow to matter."""
FAINT_CHANGE = 0.25
"""A patch counts in proportion up to this change, so those that only make up the number count for nothing."""
SUM_GAIN = 0.25


def changed_patches(images: Tensor, frames: int, count: int) -> Tensor:
    """Gives [images, patches, numbers] for the pixels that changed most in the last of a stack's `frames`.

    The numbers are the patch around such a pixel, the pixel's place, and how much it changed. Nothing here is learned,
    so members that see the same images share the work.
    """
    _, channels, height, width = images.shape
    side, device = patch_side(images.shape[1:]), images.device
    pixels = images.permute(0, 2, 3, 1).flatten(1, 2).float()
    before, now = pixels.unflatten(2, (frames, -1))[:, :, -2:].unbind(2)
    sizes, places = (now - before).abs_().sum(2).topk(min(count, height * width), sorted=False)
    # A patch that would cross the edge is moved inside.
    tops = (places // width - side // 2).clamp(0, height - side)
    lefts = (places % width - side // 2).clamp(0, width - side)
    corners = (tops + height * torch.arange(len(images), device=device).unsqueeze(1)) * width + lefts
    steps = torch.arange(side, device=device)
    covered = corners.unsqueeze(2) + (width * steps.unsqueeze(1) + steps).flatten()
    patches = functional.embedding(covered, pixels.reshape(-1, channels)).flatten(2)
    return torch.cat([patches, torch.stack([places.float(), sizes], dim=2)], dim=2)


class PatchStack(PictureStack):
    """One small network judges each of a picture's `changed_patches`, and they are added up.

    A strided convolution has to learn an event anew at each offset from its grid. Here it always lies in the middle.
    """

    changes: Tensor

    def __init__(self, shape: Sequence[int], frames: int) -> None:
        super().__init__()
        channels, height, width = shape
        self.features = PATCH_FEATURES
        self.first = nn.Linear(channels * patch_side(shape) ** 2, self.features)
        self.second = nn.Linear(self.features, self.features)
        self.rows = nn.Parameter(torch.zeros(height, 1, self.features))
        self.columns = nn.Parameter(torch.zeros(1, width, self.features))
        self.register_buffer("changes", frame_changes(frames, channels), persistent=False)

    def forward(self, patches: Tensor) -> Tensor:
        pixels, places, sizes = patches[..., :-2], patches[..., -2].long(), patches[..., -1:]
        kernels = (self.first.weight.unflatten(1, (len(self.changes), -1)).mT @ self.changes).flatten(1)
        biases = functional.embedding(places, PLACE_GAIN * (self.rows + self.columns).flatten(0, 1) + self.first.bias)
        responses = self.second((pixels @ kernels.T).add_(biases).relu_()).relu_()
        return ((SUM_GAIN * (sizes / FAINT_CHANGE).clamp(max=1)).mT @ responses).squeeze(1)
