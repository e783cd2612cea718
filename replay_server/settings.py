from dataclasses import dataclass

from rayward_core.settings import setting


@dataclass(frozen=True)
class ReplaySettings:
    shards: int = setting(1, "Replay processes.", ge=1, le=256)
    enabled: bool = setting(True, "False trains on each shard's newest chunk alone.")
    capacity: int = setting(100_000, "Transitions kept, over all shards.", ge=1)
    n_step: int = setting(3, "Rewards summed before bootstrapping.", ge=1, le=100)
    priority_exponent: float = setting(0.0, "Alpha of prioritised replay; 0 samples uniformly.", ge=0, le=1)
    importance_exponent: float = setting(0.4, "Beta: how much of the priorities' bias is corrected.", ge=0, le=1)
