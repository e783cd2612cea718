"""One shard of replay: a ring of chunks, sampled as n-step transitions."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from rayward_core.experience import CHUNK_COLUMNS, Batch, Chunk, Errors
from rayward_core.specs import TaskSpec, join_frames
from rayward_core.weights import State
from replay_server.frames import INDEX_BYTES, CompressedFrames
from replay_server.settings import ReplaySettings
from replay_server.sum_tree import SumTree

SMALLEST_ERROR = 1e-3
GROWTH_SLACK = 1.03
# Three columns beside frames and actions, and up to four nodes of the sum tree.
OTHER_ROW_BYTES = 3 * 4 + 4 * 8


@dataclass(frozen=True)
class ShardReport:
    transitions: int = 0
    priority_mass: float = 0.0
    oldest_reward_version: int = 0


@dataclass
class _Slot:
    """Where a chunk lies. Keys count every row that the ring has passed, so the row of a key is `key % rows`."""

    key: int
    rows: int
    transitions: int
    reward_version: int


def ring_rows(spec: TaskSpec, settings: ReplaySettings, stretch_steps: int) -> int:
    """Rows for a shard's transitions and for the frames at both ends of each stretch of `stretch_steps` steps."""
    transitions = settings.capacity / settings.shards if settings.enabled else 1
    return math.ceil(transitions * (1 + spec.stack / stretch_steps))


def replay_bytes(spec: TaskSpec, settings: ReplaySettings, stretch_steps: int, compressed_share: float = 1) -> int:
    """The memory that all shards hold once they are full, if pictures shrink to that share of their size."""
    frame_bytes = round(compressed_share * spec.frame_bytes) + INDEX_BYTES if spec.has_pictures else spec.frame_bytes
    row_bytes = frame_bytes + 4 * math.prod(spec.action_shape) + OTHER_ROW_BYTES
    return settings.shards * ring_rows(spec, settings, stretch_steps) * row_bytes


class Shard:
    """Chunks are stored and evicted whole, so no frame stack or n-step window can cross the write head."""

    def __init__(self, spec: TaskSpec, settings: ReplaySettings, stretch_steps: int, gamma: float, seed: int) -> None:
        self._spec, self._settings, self._gamma = spec, settings, gamma
        self._rng = np.random.default_rng(seed)
        self._slots: deque[_Slot] = deque()
        self._next_key = 0
        self._transitions = 0
        self._fresh_priority = 1.0
        self._allocate(ring_rows(spec, settings, stretch_steps))

    def _allocate(self, rows: int) -> None:
        self._rows, spec = rows, self._spec
        self._frames = CompressedFrames(spec, rows) if spec.has_pictures else spec.blank_frames(rows)
        self._actions = np.zeros((rows, *spec.action_shape), spec.action_dtype)
        self._rewards = np.zeros(rows, np.float32)
        self._discounts = np.zeros(rows, np.float32)
        self._ahead = np.zeros(rows, np.int32)
        self._priorities = SumTree(rows)

    def report(self) -> ShardReport:
        oldest = min((slot.reward_version for slot in self._slots), default=0)
        return ShardReport(self._transitions, self._priorities.total, oldest)

    def add(self, chunk: Chunk, priorities: np.ndarray | None = None) -> ShardReport:
        """Copies the chunk in: a view would pin it in Ray's object store."""
        steps = chunk.step_rows
        slot = _Slot(self._make_room(len(chunk), len(steps)), len(chunk), len(steps), chunk.reward_version)
        rows = self._rows_of(slot)
        self._frames[rows] = chunk.frames
        self._actions[rows] = chunk.actions
        self._rewards[rows] = chunk.rewards
        self._discounts[rows] = chunk.discounts
        self._ahead[rows] = chunk.ahead
        self._priorities[rows.start + steps] = self._fresh_priority if priorities is None else priorities
        self._slots.append(slot)
        self._transitions += slot.transitions
        return self.report()

    def _make_room(self, rows: int, transitions: int) -> int:
        """Evicts the oldest chunks, and returns the key of the first of `rows` free rows that don't wrap."""
        while self._slots and not self._settings.enabled:
            self._evict()
        if (head := (self._next_key - 1) % self._rows + 1 if self._next_key else 0) + rows > self._rows:
            self._grow_if_short(head, rows, transitions)
        key = self._next_key
        if key % self._rows + rows > self._rows:
            key += -key % self._rows
        self._next_key = key + rows
        room = self._settings.capacity / self._settings.shards - transitions
        while self._slots and (self._slots[0].key < self._next_key - self._rows or self._transitions > room):
            self._evict()
        return key

    def _grow_if_short(self, head: int, rows: int, transitions: int) -> None:
        """Short episodes take more rows for their transitions, which shows once the ring is about to wrap."""
        lap = [slot for slot in self._slots if slot.key >= self._next_key - head]
        used, held = rows + sum(slot.rows for slot in lap), transitions + sum(slot.transitions for slot in lap)
        share = self._settings.capacity / self._settings.shards if self._settings.enabled else 0
        wanted = max(rows, math.ceil(share * used / held))
        if wanted <= self._rows * GROWTH_SLACK and rows <= self._rows:
            return
        while len(self._slots) > len(lap):
            self._evict()
        columns, priorities = self._columns(), self._priorities[np.arange(head)]
        # The keys move past all earlier ones, so a priority or a reward that is on its way is let drop.
        shift = self._next_key + -self._next_key % wanted - (self._next_key - head)
        self._allocate(wanted)
        self._priorities[np.arange(head)] = priorities
        self._next_key += shift
        for slot in lap:
            slot.key += shift
            # They move a chunk at a time, since all pictures together may not fit in memory once unpacked.
            for new, old in zip(self._columns(), columns, strict=True):
                new[self._rows_of(slot)] = old.take(self._indices_of(slot), axis=0)

    def _columns(self) -> tuple[np.ndarray | CompressedFrames, ...]:
        return self._frames, self._actions, self._rewards, self._discounts, self._ahead

    def _evict(self) -> None:
        slot = self._slots.popleft()
        self._priorities[self._indices_of(slot)] = 0.0
        self._transitions -= slot.transitions

    def _rows_of(self, slot: _Slot) -> slice:
        start = slot.key % self._rows
        return slice(start, start + slot.rows)

    def _indices_of(self, slot: _Slot) -> np.ndarray:
        return slot.key % self._rows + np.arange(slot.rows)

    def sample(self, count: int, mean_priority: float) -> Batch:
        """`mean_priority` is over all shards, which makes the weights (N * P(i)) ** -beta for the whole replay."""
        rows = self._priorities.find(self._rng.random(count))
        horizons = np.minimum(self._ahead[rows], self._settings.n_step)
        returns, discounts = np.zeros(count, np.float32), np.ones(count, np.float32)
        for offset in range(self._settings.n_step):
            inside = offset < horizons
            step = rows + offset * inside
            returns += discounts * self._rewards[step] * inside
            discounts *= np.where(inside, self._gamma * self._discounts[step], 1)
        weights = (self._priorities[rows] / mean_priority) ** -self._settings.importance_exponent
        oldest = self._slots[0].key
        # The two share most of their frames.
        both = self._spec.observations(self._frames, np.stack([rows, rows + horizons]))
        return Batch(
            observations={name: pair[0] for name, pair in both.items()},
            actions=self._actions[rows],
            returns=returns,
            discounts=discounts,
            next_observations={name: pair[1] for name, pair in both.items()},
            weights=weights.astype(np.float32),
            keys=oldest + (rows - oldest) % self._rows,
        )

    def reprioritise(self, errors: Errors) -> ShardReport:
        """Ignores errors that aren't finite, and those of transitions evicted since they were sampled."""
        usable = (errors.keys >= self._slots[0].key) & np.isfinite(errors.magnitudes)
        if usable.any():
            priorities = (errors.magnitudes[usable] + SMALLEST_ERROR) ** self._settings.priority_exponent
            self._priorities[errors.keys[usable] % self._rows] = priorities
            # The largest of all time would let one early spike drown the priorities for good.
            self._fresh_priority = float(priorities.max())
        return self.report()

    def stale(self, reward_version: int, most_bytes: int) -> dict[int, Chunk]:
        """Returns by key the chunks scored before `reward_version`, longest ago first, until they fill `most_bytes`."""
        chunks: dict[int, Chunk] = {}
        for slot in sorted(self._slots, key=lambda slot: slot.reward_version):
            if slot.reward_version >= reward_version or most_bytes <= 0:
                break
            chunks[slot.key] = self._chunk_in(slot)
            most_bytes -= chunks[slot.key].frames.nbytes
        return chunks

    def _chunk_in(self, slot: _Slot) -> Chunk:
        rows = self._indices_of(slot)
        frames, actions, rewards, discounts, ahead = (column.take(rows, axis=0) for column in self._columns())
        return Chunk(frames, actions, rewards, discounts, ahead, slot.reward_version)

    def rescore(self, reward_version: int, rewards: dict[int, np.ndarray]) -> ShardReport:
        """Takes new rewards for those chunks from `stale` that are still here."""
        for slot in self._slots:
            if slot.key in rewards:
                self._rewards[self._rows_of(slot)] = rewards[slot.key]
                slot.reward_version = reward_version
        return self.report()

    def get_state(self, from_key: int, most_bytes: int) -> tuple[State, int]:
        """A part of about `most_bytes`, empty past the end, and the key that the next one is from."""
        slots = []
        for slot in self._slots:
            if slot.key >= from_key and most_bytes > 0:
                slots.append(slot)
                most_bytes -= slot.rows * (self._spec.frame_bytes + OTHER_ROW_BYTES)
        if not slots:
            return {}, from_key
        joined = Chunk.join([self._chunk_in(slot) for slot in slots])
        rows = np.concatenate([self._indices_of(slot) for slot in slots])
        state = joined.arrays() | {"priorities": self._priorities[rows]}
        state["chunks"] = np.array([(slot.rows, slot.reward_version) for slot in slots])
        return state, slots[-1].key + 1

    def add_state(self, part: State) -> ShardReport:
        part, end = part | {"frames": join_frames("frames", part)}, 0
        for length, reward_version in part["chunks"].tolist():
            rows = slice(end, end := end + length)
            chunk = Chunk(**{name: part[name][rows] for name in CHUNK_COLUMNS}, reward_version=reward_version)
            self.add(chunk, part["priorities"][rows][chunk.step_rows])
        return self.report()
