"""Where a network runs, at what precision, and how arrays get there and back."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from rayward_core.errors import BadInputError, unknown
from rayward_core.specs import TaskSpec
from rayward_core.weights import Weights

# Arrays from Ray's object store are read-only, and nothing here writes to its inputs.
warnings.filterwarnings("ignore", "The given NumPy array is not writable")


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, spec: TaskSpec, device: str = "cpu", precision: str = "auto") -> "Compute":
        """For images `auto` is a GPU and bf16 where there are such; small networks gain nothing from either."""
        if device == "auto":
            device = "cuda" if spec.kind == "image" and torch.cuda.is_available() else "cpu"
        if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
            raise unknown("device", device, ["auto", "cpu", "cuda"])
        place = torch.device(device)
        if place.type == "cuda" and (place.index or 0) >= torch.cuda.device_count():
            raise BadInputError(f"device {device!r} was asked for, but torch sees {torch.cuda.device_count()} GPUs")
        reduced = precision == "bf16" or (precision == "auto" and _has_bf16(place))
        return cls(place, torch.bfloat16 if reduced and spec.kind == "image" else torch.float32)

    def tensor(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Emulated bf16 is slower than fp32, so ask for the instructions themselves.
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def dedicate_process(threads: int = 1) -> None:
    """Sets up a process whose only job is to train a network."""
    # Unused weights and their optimiser moments decay into denormals, on which a processor is twenty times slower.
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)


def publish(network: nn.Module, version: int) -> Weights:
    return Weights(version, {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()})


def load(network: nn.Module, weights: Weights) -> None:
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.arrays.items()})
