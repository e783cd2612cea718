import contextlib
import sqlite3
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labeling.store import records
from labeling.store.ledger import Ledger
from labeling.store.log import Entry
from labeling.store.mirror import MirroredLog
from labeling.store.redis import RedisLog
from labeling.store.sqlite import SqliteLog
from rayward_core.errors import BadInputError
from rayward_core.preferences import Label
from rayward_core.secrecy import without_credentials, without_password
from tests.support.processes import eventually
from tests.support.samples import pair


@pytest.fixture(params=["sqlite", "redis", "mirrored"])
def open_log(request, tmp_path):
    url = request.param != "sqlite" and request.getfixturevalue("redis_server").url
    openers = {
        "sqlite": lambda run: SqliteLog(tmp_path / run),
        "redis": lambda run: RedisLog(url, run),
        "mirrored": lambda run: MirroredLog(RedisLog(url, run), SqliteLog(tmp_path / run)),
    }
    with contextlib.ExitStack() as opened:
        yield lambda run="run": opened.enter_context(contextlib.closing(openers[request.param](run)))


def test_entries_keep_their_order_and_a_repeat_changes_nothing(open_log):
    log, odd = open_log(), "'); DROP TABLE entries; -- é"
    log.append([Entry("z", "1", b"\x00\xff"), Entry(odd, odd)])
    log.append([Entry("z", "changed", b"changed"), Entry("a", "3")])
    reopened = open_log()
    assert list(reopened.texts().items()) == [("z", "1"), (odd, odd), ("a", "3")]
    assert (reopened.count(), reopened.payload("z"), reopened.payload("a")) == (3, b"\x00\xff", b"")


def test_runs_do_not_mix(open_log):
    open_log("one").append([Entry("key", "one")])
    open_log("two").append([Entry("key", "two")])
    assert open_log("two").texts() == {"key": "two"}


def test_a_label_comes_back_with_its_segments_clips_and_details_and_an_undo_lasts(open_log):
    kept, undone = Label("p3", "second", "Zoë", swapped=True, seconds=2.5), Label("p3", "tie", "Al")
    ledger = Ledger(open_log())
    ledger.append(records.entries([pair(3)], [kept, undone]))
    ledger.withdraw(undone.id)
    reopened = Ledger(open_log())
    stored = reopened.pair("p3")
    assert list(reopened.labels.values()) == [kept]
    assert (stored.clips, stored.selector, stored.step) == (pair(3).clips, "random", 30)
    assert [(s.frames.tolist(), s.terminated) for s in stored.segments] == [
        ([[3, 3]] * 4, False),
        ([[-3, -3]] * 4, True),
    ]


def test_a_redis_that_restarts_empty_loses_nothing_and_can_restore_a_lost_mirror(redis_server, tmp_path):
    remote = RedisLog(redis_server.url, "run")
    with contextlib.closing(MirroredLog(remote, SqliteLog(tmp_path / "mirror"))) as log:
        log.append([Entry("before", "1", b"clip")])
        assert remote.count() == 1
        redis_server.kill()
        log.append([Entry("during", "2")])
        redis_server.start()
        log.append([Entry("after", "3")])
        eventually(lambda: remote.count() == 3)
    with contextlib.closing(MirroredLog(remote, SqliteLog(tmp_path / "new mirror"))) as restored:
        assert (list(restored.texts()), restored.payload("before")) == (["before", "during", "after"], b"clip")


def test_what_was_acknowledged_survives_kill_9(tmp_path):
    writer = """
import itertools, pathlib, sys
from labeling.store.log import Entry
from labeling.store.sqlite import SqliteLog
log = SqliteLog(pathlib.Path(sys.argv[1]))
for number in itertools.count():
    log.append([Entry(f"{number}a", "", bytes(50_000)), Entry(f"{number}b", "")])
    print(number, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", writer, tmp_path / "log"], stdout=subprocess.PIPE) as process:
        acknowledged = [process.stdout.readline() for _ in range(20)]
        process.kill()
        acknowledged += process.stdout.readlines()
    assert SqliteLog(tmp_path / "log").count() in (2 * len(acknowledged), 2 * len(acknowledged) + 2)


def test_a_foreign_or_newer_database_is_refused(tmp_path):
    (tmp_path / "text").write_text("not a database, and long enough to be told from one" * 9)
    SqliteLog(tmp_path / "newer").close()
    sqlite3.connect(tmp_path / "newer").execute("PRAGMA user_version = 99")
    for name, cause in [("text", "not a database"), ("newer", "needs a newer Rayward")]:
        with pytest.raises(BadInputError, match=cause):
            SqliteLog(tmp_path / name)


@given(st.text("ab:/@#?%", min_size=1), st.sampled_from(["", "user"]))
def test_no_password_survives_in_an_address(password, user):
    expected = f"redis://{user and 'user@'}host:1/2"
    assert without_password(f"redis://{user}:{password}@host:1/2?password=more") == expected


def test_a_user_name_is_kept_for_later_but_not_shown_in_a_refusal():
    assert without_password("redis://alice@host:1/2") == "redis://alice@host:1/2"
    assert without_credentials("redis://alice@host:1/2") == "redis://host:1/2"
