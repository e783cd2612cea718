"""The page's HTTP interface. docs/labelling.md describes it."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel, Field

from labeling.desk import Answer, Desk
from labeling.page import views
from labeling.page.guard import Guard
from labeling.page.views import Place, Progress
from labeling.store.log import NotSavedError
from labeling.store.records import SIDES
from rayward_core.errors import BadInputError
from rayward_core.preferences import new_id

STATIC = Path(__file__).parent / "static"
STATIC_FILES = {file.name: file for file in STATIC.iterdir()}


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


def page_router(
    desk: Desk,
    progress: Callable[[], Progress],
    of_the_run: Callable[[str], dict[str, Any]],
    identify: Callable[..., Awaitable[str]],
) -> APIRouter:
    """`identify` is a FastAPI dependency that names the labeller or refuses the request.

    `of_the_run` gives what else that labeller's state holds.
    """
    router = APIRouter(dependencies=[Depends(identify)])
    who = Depends(identify)

    @router.get("/")
    def page() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @router.get("/static/{name}")
    def static(name: str) -> FileResponse:
        if name not in STATIC_FILES:
            raise HTTPException(404, "there is no such file")
        return FileResponse(STATIC_FILES[name])

    @router.get("/api/state")
    def state(labeller: Annotated[str, who], active: bool = True) -> dict[str, Any]:
        return views.state_for(labeller, desk, progress(), active) | of_the_run(labeller)

    @router.get("/api/history")
    def history(labeller: Annotated[str, who], start: Annotated[int, Query(ge=0)] = 0) -> dict[str, Any]:
        return views.history_for(labeller, desk, progress().disputes, start)

    @router.post("/api/corrections")
    def correct(labeller: Annotated[str, who], given: _Answer) -> dict[str, Any]:
        desk.correct(labeller, given.question, given.answer)
        return state(labeller)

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
        return _picture(desk.ledger.sheet(pair_id, SIDES[views.side_at(place, pair_id, labeller)]))

    @router.get("/api/preview")
    def preview() -> Response:
        latest = progress().preview
        return _picture(latest[1].sheet if latest else b"")

    return router


def _picture(sheet: bytes) -> Response:
    if not sheet:
        raise HTTPException(404, "there is no such clip")
    return Response(sheet, media_type="image/webp")
