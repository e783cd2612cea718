from dataclasses import dataclass

from rayward_core.settings import setting


@dataclass(frozen=True)
class LabelingSettings:
    teacher: str = setting(
        "human",
        "human, oracle, eye, stochastic, mistaken, myopic, skipping, indifferent, FILE.py:FUNCTION or MODULE:FUNCTION.",
    )
    labels: int = setting(200, 'Answers to ask for. A "can\'t tell" counts as one.', ge=0, le=1_000_000)
    segment_steps: int = setting(50, "Steps in a segment.", ge=1, le=1000)
    selector: str = setting(
        "disagreement", "disagreement, blurred or lead (fewer ties), close, random, or FILE.py:FUNCTION."
    )
    candidates: int = setting(10, "Candidate pairs drawn for each pair asked.", ge=1, le=1000)
    pool: int = setting(400, "Recent segments that pairs are drawn from.", ge=2)
    upfront: float = setting(0.25, "The share of the labels asked about the untrained policy.", gt=0, le=1)
    max_upfront: int = setting(0, "The most labels that this share may come to; 0 is no limit.", ge=0)
    rate_halving_steps: int = setting(0, "After T steps the label rate is N / (T + N); 0 keeps it even.", ge=0)
    last_label_at: float = setting(
        0.8, "The share of the run by which all but the checks of progress are asked.", gt=0, le=1
    )
    progress_share: float = setting(
        0.0,
        "The share of the labels that set the agent beside earlier ones; unless 0, from 10 to 48 labels.",
        ge=0,
        le=0.5,
    )
    instructions: str = setting("Pick the clip that shows the better behaviour.", "Shown to labellers.")
    overlap: float = setting(0.0, "The share of pairs that a second labeller is asked too.", ge=0, le=1)
    lease_seconds: float = setting(15.0, "How long a closed or hidden page keeps its questions.", gt=0)
    store: str = setting("sqlite", "sqlite (in the run folder) or redis://HOST:PORT/DB.")
    host: str = setting("127.0.0.1", "The address that the page and the run's controls listen on.")
    port: int = setting(0, "Their port; 0 takes a free one, and keeps it for the life of the run.", ge=0, le=65_535)
