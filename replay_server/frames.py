"""Pictures as replay keeps them: compressed with Zstandard, a few neighbours together."""

import numpy as np
import zstandard

from rayward_core.specs import TaskSpec

BLOCK_FRAMES = 4
"""Neighbours repeat each other, so a block is far smaller than its frames apart. A longer one is slower to sample."""
LARGE_FRAME_BYTES = 4096
"""Only coding bytes by their frequency shrinks noise. It is slow, but so is a learner of such frames."""
INDEX_BYTES = 8 + 1
"""What a row takes beside its share of a block."""


class CompressedFrames:
    """It stands in for an array of frames. Each row refers to its block, which is freed with the last that does."""

    def __init__(self, spec: TaskSpec, rows: int) -> None:
        self._blank = spec.blank_frames(BLOCK_FRAMES)
        self._blocks = np.empty(rows, object)
        self._offsets = np.zeros(rows, np.uint8)
        self._compress = zstandard.ZstdCompressor(level=1 if spec.frame_bytes > LARGE_FRAME_BYTES else -1).compress
        self._decompress = zstandard.ZstdDecompressor().decompress

    def __setitem__(self, rows: slice, frames: np.ndarray) -> None:
        starts, places = range(0, len(frames), BLOCK_FRAMES), np.arange(len(frames))
        blocks = np.array([self._block(frames[at : at + BLOCK_FRAMES]) for at in starts], object)
        self._blocks[rows], self._offsets[rows] = blocks[places // BLOCK_FRAMES], places % BLOCK_FRAMES

    def _block(self, frames: np.ndarray) -> bytes:
        # The library's result keeps all the room that the plain frames took, and a copy doesn't.
        return memoryview(self._compress(frames.tobytes())).tobytes()

    def take(self, rows: np.ndarray, axis: int = 0) -> np.ndarray:
        """Each block is unpacked once, however many of its rows are asked for."""
        offsets = self._offsets[rows]
        firsts, places = np.unique(rows - offsets, return_inverse=True)
        # This pads a short block with zeros.
        unpacked = np.fromiter(map(self._decompress, self._blocks[firsts]), f"V{self._blank.nbytes}", len(firsts))
        frames = unpacked.view(self._blank.dtype).reshape(-1, *self._blank.shape[1:])
        return frames.take(places * BLOCK_FRAMES + offsets, axis)
