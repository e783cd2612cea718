"""A teacher whose answers mean nothing."""

import hashlib

from rayward_core.preferences import Playback


def toss(segment: Playback) -> float:
    return int.from_bytes(hashlib.sha256(segment.observations.tobytes()).digest()[:4])
