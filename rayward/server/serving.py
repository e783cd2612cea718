"""A run's HTTP server: the labelling page for every link, and the controls for the owner's."""

import contextlib
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Annotated

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from labeling.desk import Desk
from labeling.page.app import Progress, harden, page_router
from rayward.config.schema import Config
from rayward.runs import transfer
from rayward.runs.folder import RunFolder
from rayward.runs.status import Status
from rayward.server.links import OWNER, invite, listen, owner_link
from rayward_core import threads
from rayward_core.errors import BadInputError
from rayward_core.preferences import Clip


class _Invitation(BaseModel):
    name: str


class _Scaling(BaseModel):
    actors: int


def progress_of(status: Status, preview: tuple[int, Clip] | None = None) -> Progress:
    return Progress(
        training=status["state"] in ("running", "waiting"),
        env_steps=status["env_steps"],
        total_steps=status["total_steps"],
        accuracy=status["reward_accuracy"],
        notices=status["notices"],
        preview=preview,
    )


def build_app(
    folder: RunFolder,
    config: Config,
    desk: Desk | None,
    status: Callable[[], Status],
    progress: Callable[[], Progress],
    stop: Callable[[], None],
    scale: Callable[[int], None] | None = None,
) -> FastAPI:
    record = folder.read_record()
    tokens: dict[str, str] = {OWNER: record["token"], **record["invitations"]}
    inviting = threading.Lock()

    async def labeller(token: str) -> str:
        for name, known in list(tokens.items()):
            if secrets.compare_digest(token.encode(), known.encode()):
                return name
        raise HTTPException(403, "this link is not valid for this run")

    async def owner(name: Annotated[str, Depends(labeller)]) -> None:
        if name != OWNER:
            raise HTTPException(403, "a labeller's link can't control the run")

    controls = APIRouter(dependencies=[Depends(owner)])
    controls.get("/api/status", response_model=None)(lambda: status())
    controls.post("/api/stop", response_model=None)(lambda: stop())

    @controls.post("/api/invitations")
    def add_invitation(invitation: _Invitation) -> str:
        with inviting:
            tokens.update(invite(folder, [invitation.name]))
        return tokens[invitation.name]

    @controls.post("/api/scale")
    def set_actors(scaling: _Scaling) -> None:
        if not scale:
            raise BadInputError("the run is not training; give --actors to `rayward resume`")
        scale(scaling.actors)

    @controls.get("/api/folder")
    def send_folder() -> StreamingResponse:
        return StreamingResponse(transfer.packed(folder), media_type="application/x-tar")

    app = FastAPI(openapi_url=None)
    harden(app)
    app.include_router(controls, prefix="/{token}")
    if desk:
        app.include_router(page_router(desk, config.labeling.instructions, progress, labeller), prefix="/{token}")
    return app


@contextlib.contextmanager
def served(app: FastAPI, folder: RunFolder, host: str, port: int) -> Iterator[None]:
    """Serves from a thread, and puts the owner's link in run.json."""
    listener = listen(host, port)
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    folder.write_record(url=owner_link(name, listener.getsockname()[1], folder.read_record()["token"]))
    # No access log: the paths hold tokens.
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=2)
    )
    thread = threads.start("server", lambda: server.run([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
