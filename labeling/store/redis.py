"""The log in Redis."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis

from labeling.store.log import Entry, NotSavedError
from rayward_core.errors import BadInputError, RaywardError
from rayward_core.secrecy import without_credentials

PASSWORD_VARIABLE = "RAYWARD_REDIS_PASSWORD"
TIMEOUT_SECONDS = 2
KEYS_VERSION = 1
"""That of the keys' layout. What the entries may hold follows the run folder's version."""

# A script runs whole, and HSETNX makes it harmless when a lost reply has the client send it again.
_APPEND = """
for i = 1, #ARGV, 3 do
    if redis.call('HSETNX', KEYS[2], ARGV[i], ARGV[i + 1]) == 1 then
        redis.call('RPUSH', KEYS[1], ARGV[i])
        if ARGV[i + 2] ~= '' then redis.call('HSET', KEYS[3], ARGV[i], ARGV[i + 2]) end
    end
end
"""


class RedisLog:
    """Keys carry the run's id, so runs share a server without mixing. Nothing connects until the first call."""

    def __init__(self, url: str, run_id: str) -> None:
        self._address = without_credentials(url)
        try:
            self._redis: Any = redis.Redis.from_url(
                url,
                password=os.environ.get(PASSWORD_VARIABLE),
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
            )
        except ValueError:
            # The parser's own message can quote a part of the password.
            raise BadInputError(
                "the store is sqlite or redis://[:PASSWORD@]HOST:PORT/DB, with any / # ? in a password %-escaped"
            ) from None
        self._order, self._texts, self._payloads = (
            f"rayward:v{KEYS_VERSION}:{{{run_id}}}:{name}" for name in ("order", "texts", "payloads")
        )

    @contextmanager
    def _reporting(self, kind: type[RaywardError]) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise kind(f"Redis at {self._address} can't be used: {error}") from None

    def append(self, entries: Sequence[Entry]) -> None:
        fields = [field for entry in entries for field in (entry.key, entry.text, entry.payload)]
        with self._reporting(NotSavedError):
            self._redis.eval(_APPEND, 3, self._order, self._texts, self._payloads, *fields)

    def count(self) -> int:
        with self._reporting(BadInputError):
            return self._redis.llen(self._order)

    def texts(self) -> dict[str, str]:
        with self._reporting(BadInputError):
            order, texts = self._redis.pipeline().lrange(self._order, 0, -1).hgetall(self._texts).execute()
        return {key.decode(): texts[key].decode() for key in order}

    def payload(self, key: str) -> bytes:
        with self._reporting(BadInputError):
            return self._redis.hget(self._payloads, key) or b""

    def close(self) -> None:
        self._redis.close()
