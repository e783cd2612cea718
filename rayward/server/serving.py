"""A run's HTTP server: the labelling page for every link, and the controls for the owner's."""

import contextlib
import secrets
import shlex
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, NamedTuple

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from labeling.desk import Desk
from labeling.page.app import harden, page_router
from labeling.page.views import Progress
from labeling.store.log import NotSavedError
from rayward.config import schema
from rayward.runs import transfer
from rayward.runs.folder import RunFolder
from rayward.runs.status import LIVE_STATES, Status
from rayward.server.links import OWNER, invite, listen, listen_as_before, owner_link
from rayward_core import threads
from rayward_core.errors import BadInputError
from rayward_core.preferences import Clip

LONGEST_INSTRUCTIONS = 1000
FEWEST_MORE_LABELS = 40
NO_VERDICT = {"level": "doubtful", "reasons": ["This run has not been judged. It gets a verdict when it finishes."]}


class _Invitation(BaseModel):
    name: str


class _Scaling(BaseModel):
    actors: int


class _Instructions(BaseModel):
    text: str = Field(min_length=1, max_length=LONGEST_INSTRUCTIONS)


class _MoreLabels(BaseModel):
    labels: int = Field(ge=1, le=100_000)


class Controls(NamedTuple):
    """What the owner's link can do. None stands for what can't be done now."""

    status: Callable[[], Status]
    stop: Callable[[], None]
    scale: Callable[[int], None] | None = None
    keep_teaching: Callable[[int], None] | None = None
    stay: Callable[[], None] | None = None
    """It is called again and again while the owner is looking at the end of the run."""


Extras = Callable[[], tuple[tuple[int, Clip] | None, Mapping[str, float]]]
"""It gives the agent's latest clip, with its step, and the labels that the reward model disputes."""


def _progress(status: Status, extras: Extras) -> Progress:
    return Progress(
        status["state"],
        status["env_steps"],
        status["total_steps"],
        status["updates"] > 0,
        status["reward_accuracy"],
        status["foreseen_answers"],
        status["fresh_answers"],
        status["notices"],
        None if status["state"] in LIVE_STATES else status["verdict"] or NO_VERDICT,
        *extras(),
    )


def _next_commands(status: Status, asked: int) -> dict[str, str]:
    run = shlex.quote(status["run"])
    go_on = f" --labels {asked + _more_labels(asked)}" * (status["state"] == "finished")
    return {
        "Go on teaching": f"rayward resume {run}{go_on}",
        "Watch a whole episode": f"rayward eval {run} --video agent.mp4",
        "See the report": f"rayward report {run}",
        "Export the policy": f"rayward export {run} policy.onnx",
    }


def _more_labels(asked: int) -> int:
    return max(FEWEST_MORE_LABELS, asked // 2)


def build_app(folder: RunFolder, run: Controls, desk: Desk | None, extras: Extras = lambda: (None, {})) -> FastAPI:
    record = folder.read_record()
    tokens: dict[str, str] = {OWNER: record["token"], **record["invitations"]}
    labeling, writing = folder.read_config().labeling, threading.Lock()
    shown = {"instructions": labeling.instructions, "hint": record.get("hint", "")}

    async def labeller(token: str) -> str:
        for name, known in list(tokens.items()):
            if secrets.compare_digest(token.encode(), known.encode()):
                return name
        raise HTTPException(403, "this link is not valid for this run")

    async def owner(name: Annotated[str, Depends(labeller)]) -> None:
        if name != OWNER:
            raise HTTPException(403, "a labeller's link can't control the run")

    controls = APIRouter(dependencies=[Depends(owner)])
    controls.get("/api/status", response_model=None)(lambda: run.status())
    controls.post("/api/stop", response_model=None)(lambda: run.stop())

    @controls.post("/api/invitations")
    def add_invitation(invitation: _Invitation) -> str:
        with writing:
            tokens.update(invite(folder, [invitation.name]))
        if desk:
            desk.has_several_labellers = True
        return tokens[invitation.name]

    @controls.post("/api/scale")
    def set_actors(scaling: _Scaling) -> None:
        if not run.scale:
            raise BadInputError("the run is not training; give --actors to `rayward resume`")
        run.scale(scaling.actors)

    @controls.get("/api/folder")
    def send_folder() -> StreamingResponse:
        return StreamingResponse(transfer.packed(folder), media_type="application/x-tar")

    @controls.post("/api/instructions")
    def set_instructions(instructions: _Instructions) -> None:
        with writing:
            try:
                folder.write_config(schema.to_toml(folder.read_config({"labeling.instructions": instructions.text})))
            except OSError as error:
                raise NotSavedError(error.strerror) from None
        shown["instructions"] = instructions.text

    @controls.post("/api/keep-teaching")
    def keep_teaching(more: _MoreLabels) -> None:
        if not run.keep_teaching:
            raise BadInputError("the run can't go on from here; use `rayward resume`")
        run.keep_teaching(more.labels)

    controls.post("/api/stay", response_model=None)(lambda: run.stay and run.stay())

    def of_the_run(name: str) -> dict[str, Any]:
        offers = {
            "commands": _next_commands(run.status(), labeling.labels),
            "more_labels": _more_labels(labeling.labels) if run.keep_teaching else None,
        }
        return shown | {"owner": offers if name == OWNER else None}

    app = FastAPI(openapi_url=None)
    harden(app)
    app.include_router(controls, prefix="/{token}")
    if desk:
        desk.has_several_labellers = len(tokens) > 1
        page = page_router(desk, lambda: _progress(run.status(), extras), of_the_run, labeller)
        app.include_router(page, prefix="/{token}")
    return app


@contextlib.contextmanager
def served(app: FastAPI, folder: RunFolder, host: str, port: int) -> Iterator[None]:
    """Serves from a thread, and puts the owner's link in run.json."""
    listener = listen(host, port) if port else listen_as_before(host, folder.read_record())
    port = listener.getsockname()[1]
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    folder.write_record(url=owner_link(name, port, folder.read_record()["token"]), port=port)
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
