"""Taking in a run folder over HTTP, from whoever has the run's token."""

import secrets
import tempfile
import threading
import time
from collections.abc import Callable

from fastapi import FastAPI, HTTPException, Request

from rayward.runs import transfer
from rayward.runs.folder import RunFolder
from rayward.server.serving import served
from rayward_core.errors import RaywardError

QUIET_SECONDS = 300
"""The sender first makes a copy of the folder, which may be large."""


def receive(folder: RunFolder, host: str, port: int, listening: Callable[[], None]) -> None:
    """The `folder` has only its record at first. Returns once it has all."""
    app, own_token = FastAPI(openapi_url=None), folder.read_record()["token"]
    ended, is_whole, heard_at = threading.Event(), False, time.monotonic()

    with tempfile.TemporaryFile(dir=folder.path) as archive:

        @app.post("/{token}/api/folder")
        async def take(token: str, request: Request) -> None:
            nonlocal is_whole, heard_at
            if not secrets.compare_digest(token.encode(), own_token.encode()):
                raise HTTPException(403, "this link is not valid for this run")
            try:
                async for block in request.stream():
                    archive.write(block)
                    heard_at = time.monotonic()
                is_whole = True
            except OSError as error:
                raise HTTPException(409, f"the cluster's head can't store the run: {error.strerror}") from None
            finally:
                ended.set()

        with served(app, folder, host, port):
            listening()
            while not ended.wait(1) and time.monotonic() - heard_at < QUIET_SECONDS:
                pass
        if not is_whole:
            raise RaywardError("the run's folder did not arrive")
        archive.seek(0)
        transfer.extract(archive, folder.path)
