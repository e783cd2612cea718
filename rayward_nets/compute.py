"""Where a network runs, at what precision, and how arrays get there and back."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from rayward_core.errors import BadInputError
from rayward_core.specs import Arrays, TaskSpec
from rayward_core.weights import State, Weights

# Arrays from Ray's object store are read-only, and nothing here writes to its inputs.
warnings.filterwarnings("ignore", "The given NumPy array is not writable")

ONEDNN_WIDTH = 256
"""With narrower layers, oneDNN's calls cost more than its kernels save."""


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype
    gpu_fault: str = ""
    """Why `auto` has passed over a GPU."""

    @classmethod
    def choose(cls, spec: TaskSpec, device: str = "cpu", precision: str = "auto", wide: bool = False) -> "Compute":
        """For images `auto` is a GPU and bf16 where there are such. Other networks gain from bf16 only if `wide`."""
        if device == "auto":
            has_gpu = spec.has_pictures and torch.cuda.device_count()
            if has_gpu and (fault := _fault_of("cuda")):
                return replace(cls.choose(spec, "cpu", precision, wide), gpu_fault=fault)
            device = "cuda" if has_gpu else "cpu"
        elif device != "cpu" and (refusal := refusal_of(device)):
            raise BadInputError(refusal)
        place = torch.device(device)
        if place.type == "cuda":
            # By default cuDNN rounds fp32 to ten bits, and adds gradients up in no fixed order.
            torch.backends.cudnn.allow_tf32, torch.backends.cudnn.deterministic = False, True
        reduced = precision == "bf16" or (precision == "auto" and _has_bf16(place))
        return cls(place, torch.bfloat16 if reduced and (wide or spec.has_pictures) else torch.float32)

    def tensor(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor

    def tensors(self, arrays: Arrays) -> dict[str, Tensor]:
        return {name: self.tensor(array) for name, array in arrays.items()}


def refusal_of(gpu: str) -> str:
    """It is empty if the GPU works."""
    return f"device {gpu!r} was asked for, but {fault}" if (fault := _fault_of(gpu)) else ""


def _fault_of(gpu: str) -> str:
    """Only a trial tells: torch also counts cards that it has no kernels for, and those whose driver is too old."""
    if int(gpu.partition(":")[2] or 0) >= torch.cuda.device_count():
        return f"torch sees {torch.cuda.device_count()} GPUs"
    try:
        ones = torch.ones(1, 1, 8, 8, device=gpu)
        nn.functional.conv2d(ones @ ones, ones).item()
    except (RuntimeError, AssertionError) as error:
        return f"torch can't run on the GPU: {str(error).strip().splitlines()[0]}"
    return ""


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Emulated bf16 is slower than fp32, so ask for the instructions themselves.
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def dedicate_process(threads: int = 1, hidden: Sequence[int] = ()) -> None:
    """Sets up a process whose only job is to train a network, with dense layers of those widths."""
    # Unused weights and their optimiser moments decay into denormals, on which a processor is twenty times slower.
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    if hidden:
        choose_products(max(hidden))


def choose_products(width: int) -> None:
    """MKL leaves the AVX-512 of AMD's processors unused, and so takes twice as long over an fp32 matrix product."""
    capabilities = torch.cpu.get_capabilities()
    products = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    products.fp32_precision = "none"
    # Only AMD has SSE4a.
    if not (width >= ONEDNN_WIDTH and capabilities.get("sse4a") and capabilities.get("avx512_bf16")):
        return
    # torch hands oneDNN a product only with leave to round it. oneDNN uses that leave only on a matrix unit, which
    # these processors lack, and the trial makes sure of it.
    products.fp32_precision = "bf16"
    fine = torch.full((ONEDNN_WIDTH, ONEDNN_WIDTH), 1 + 2**-20)
    if not torch.equal(fine @ torch.eye(ONEDNN_WIDTH), fine):
        products.fp32_precision = "none"


def publish(network: nn.Module, version: int) -> Weights:
    return Weights(version, {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()})


def load(network: nn.Module, weights: Weights) -> None:
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.arrays.items()})


class Stateful(Protocol):
    def state_dict(self) -> Mapping[str, Any]:
        """Its own tensors, not copies."""


def _tensors(parts: Mapping[str, Stateful]) -> dict[str, Tensor]:
    return {f"{owner}.{name}": tensor for owner, part in parts.items() for name, tensor in part.state_dict().items()}


def state_of(parts: Mapping[str, Stateful]) -> State:
    # NumPy has no bf16.
    return {
        name: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy().copy()
        for name, tensor in _tensors(parts).items()
    }


def restore(parts: Mapping[str, Stateful], state: State) -> None:
    for name, tensor in _tensors(parts).items():
        tensor.copy_(torch.from_numpy(state[name]).view(tensor.shape))
