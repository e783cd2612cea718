"""The page's HTTP interface. docs/labelling.md describes it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel, Field

from labeling.desk import Answer, Desk, is_swapped
from labeling.page.guard import Guard
from labeling.store.log import NotSavedError
from labeling.store.records import SIDES, PairRecord
from rayward_core.errors import BadInputError
from rayward_core.preferences import Clip, new_id

STATIC = Path(__file__).parent / "static"
Place = Literal["left", "right"]


@dataclass(frozen=True)
class Progress:
    """What labellers are told about the training."""

    training: bool
    env_steps: int
    total_steps: int
    accuracy: float | None
    notices: Sequence[str]
    preview: tuple[int, Clip] | None


class _Answer(BaseModel):
    question: str
    answer: Answer
    seconds: float = Field(0.0, ge=0, allow_inf_nan=False)
    request_id: str = Field(default_factory=new_id)


class _Undo(BaseModel):
    label: str


def harden(app: FastAPI) -> None:
    def refuse(status: int, detail: Callable[[Any], str]) -> Callable[[Request, Exception], Response]:
        return lambda _, error: JSONResponse({"detail": detail(error)}, status)

    def first_fault(error: RequestValidationError) -> str:
        fault = error.errors()[0]
        return f"{fault['loc'][-1]}: {fault['msg']}"

    app.add_middleware(Guard)
    app.add_exception_handler(RequestValidationError, refuse(422, first_fault))
    app.add_exception_handler(BadInputError, refuse(409, str))
    app.add_exception_handler(NotSavedError, refuse(507, str))


def _side_at(place: Place, pair_id: str, labeller: str) -> int:
    return int((place == "right") != is_swapped(pair_id, labeller))


def _question(pair: PairRecord, labeller: str) -> dict[str, Any]:
    assert pair.clips
    question: dict[str, Any] = {"id": pair.id}
    for place in ("left", "right"):
        side = _side_at(place, pair.id, labeller)
        question[place] = vars(pair.clips[side]) | {
            "url": f"api/clips/{pair.id}/{place}",
            "ended": pair.terminated[side],
        }
    return question


def _why_idle(desk: Desk, progress: Progress, active: bool) -> str:
    tally = desk.tally()
    if tally.answered >= desk.budget:
        return "That was the last one. Thank you!"
    if not active:
        return "Paused while you are away. Press any key or tap to go on."
    if tally.open:
        return "Other labellers have the remaining questions for now."
    if not progress.training:
        return "Training is stopped, and every queued question has its answer."
    if not progress.env_steps:
        return "The run is starting. The first clips are on their way."
    return "The agent is practising what it has learned. More clips are on their way."


def page_router(
    desk: Desk, instructions: str, progress: Callable[[], Progress], identify: Callable[..., Awaitable[str]]
) -> APIRouter:
    """`identify` is a FastAPI dependency that names the labeller or refuses the request."""
    router = APIRouter(dependencies=[Depends(identify)])
    who = Depends(identify)

    @router.get("/")
    def page() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @router.get("/static/{name}")
    def static(name: Literal["page.js", "player.js", "page.css"]) -> FileResponse:
        return FileResponse(STATIC / name)

    @router.get("/api/state")
    def state(labeller: Annotated[str, who], active: bool = True) -> dict[str, Any]:
        now, questions = progress(), [_question(pair, labeller) for pair in desk.questions_for(labeller, active)]
        done, (mine, latest) = desk.tally().answered, desk.history_of(labeller)
        preview = None
        if now.preview:
            step, clip = now.preview
            layout = {name: value for name, value in vars(clip).items() if name != "sheet"}
            preview = layout | {"url": f"api/preview?step={step}", "step": step}
        return {
            "labeller": labeller,
            "instructions": instructions,
            "questions": questions,
            "why_idle": None if questions else _why_idle(desk, now, active),
            "done": done,
            "left": max(0, desk.budget - done),
            "mine": mine,
            "latest_label": latest,
            "accuracy": now.accuracy,
            "env_steps": now.env_steps,
            "total_steps": now.total_steps,
            "notices": now.notices,
            "preview": preview,
        }

    @router.post("/api/answers")
    def answer(labeller: Annotated[str, who], given: _Answer) -> dict[str, Any]:
        desk.answer(labeller, given.question, given.answer, given.seconds, given.request_id)
        return state(labeller)

    @router.post("/api/undo")
    def undo(labeller: Annotated[str, who], given: _Undo) -> dict[str, Any]:
        desk.undo(labeller, given.label)
        return state(labeller)

    @router.get("/api/clips/{pair_id}/{place}")
    def clip(labeller: Annotated[str, who], pair_id: str, place: Place) -> Response:
        return _picture(desk.ledger.sheet(pair_id, SIDES[_side_at(place, pair_id, labeller)]))

    @router.get("/api/preview")
    def preview() -> Response:
        latest = progress().preview
        return _picture(latest[1].sheet if latest else b"")

    return router


def _picture(sheet: bytes) -> Response:
    if not sheet:
        raise HTTPException(404, "there is no such clip")
    return Response(sheet, media_type="image/webp")
