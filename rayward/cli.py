"""The command line. Commands import what they need as they run, which keeps --help and status quick."""

import json
import math
import signal
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from rayward.config import typed
from rayward.runs.status import Status, describe, describe_outcome
from rayward_core.errors import BadInputError, RaywardError, check_system
from rayward_core.name_clashes import claim_names
from rayward_core.streams import forgive_standard_streams

ECHO_SECONDS = 1

app = typer.Typer(
    help="Train an agent to do what a person prefers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
labels_app = typer.Typer(help="Export, import and count a run's labels.", no_args_is_help=True)
app.add_typer(labels_app, name="labels")


def _option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


def _count(help: str, least: int = 0, most: float = math.inf) -> Any:
    def parse(text: Any) -> int:
        try:
            number = typed.count(str(text))
        except BadInputError as error:
            raise typer.BadParameter(str(error)) from None
        if not least <= number <= most:
            raise typer.BadParameter(f"{number:,} is not from {least:,} {f'to {most:,}' if most < math.inf else 'up'}")
        return number

    return typer.Option(help=help, metavar="N", parser=parse)


Env = Annotated[str, typer.Argument(metavar="ENV|FILE.toml", help="A Gymnasium id, FILE.py:FACTORY, or settings.")]
Run = Annotated[str, typer.Argument(metavar="RUN", help="A run folder.")]
RunOrLink = Annotated[str, typer.Argument(metavar="RUN|URL", help="A run folder, or the url in its run.json.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Invite = Annotated[list[str] | None, _option("Make a personal labelling link. Repeatable.", "NAME")]
Host = Annotated[str | None, _option("The address that the page listens on. [default: 127.0.0.1]", "H")]
Port = Annotated[int | None, _option("The page's port. [default: a free one]", "P")]
Actors = Annotated[int | None, _count("Actor processes.")]
Address = Annotated[str | None, _option("A Ray cluster's dashboard, as in http://HEAD:8265.", "URL")]
AcrossTasks = Annotated[
    bool | None, typer.Option("--across-tasks", help="Take what was made on another task with the same spaces.")
]
Algo = Annotated[
    str | None, _option("dqn, sac, ppo, a2c or trpo. [default: dqn, or sac for continuous actions]", "NAME")
]
Preset = Annotated[str | None, _option("fast (the default), nature (Mnih et al. 2015) or christiano (2017).", "NAME")]
Reward = Annotated[str | None, _option("What to learn from. [default: preferences]", "preferences|env|visible")]
Teacher = Annotated[
    str | None,
    _option(
        "human (the default), FILE.py:FUNCTION, or scripted: oracle, eye, stochastic, mistaken, myopic, "
        "skipping or indifferent.",
        "WHO",
    ),
]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Any setting. Repeatable.")
]
Pip = Annotated[list[str] | None, _option("With --address: a package for Ray to install. Repeatable.", "PACKAGE")]
Detach = Annotated[bool, typer.Option("--detach", help="With --address: return once the run has started.")]


@app.command()
def train(
    context: typer.Context,
    env: Env,
    algo: Algo = None,
    preset: Preset = None,
    reward: Reward = None,
    teacher: Teacher = None,
    labels: Annotated[int | None, _count("Answers to ask the teacher for.")] = None,
    reward_from: Annotated[str | None, _option("Train on this run's reward model, with no teacher.", "RUN")] = None,
    labels_from: Annotated[str | None, _option("Start with these labels, on top of --labels.", "RUN|FILE")] = None,
    policy_from: Annotated[str | None, _option("Start from this run's policy.", "RUN")] = None,
    demos: Annotated[
        str | None, _option("Start from demonstrations: a Minari id or folder, or FILE.py:POLICY.", "DATASET")
    ] = None,
    across_tasks: AcrossTasks = None,
    steps: Annotated[int | None, _count("Agent steps, over all actors.")] = None,
    actors: Actors = None,
    shards: Annotated[int | None, _count("Replay processes.")] = None,
    seed: Annotated[int | None, _count("[default: 0]")] = None,
    reproducible: Annotated[
        bool | None, typer.Option("--reproducible", help="The same seed and settings give the same policy.")
    ] = None,
    out: Annotated[Path | None, _option("The run folder. [default: a new one under runs/]", "RUN")] = None,
    address: Address = None,
    pip: Pip = None,
    detach: Detach = False,
    store: Annotated[str | None, _option("Keep the labels in Redis too.", "redis://...")] = None,
    device: Annotated[str | None, _option("The learner's: auto, cpu, cuda or cuda:N.", "D")] = None,
    host: Host = None,
    port: Port = None,
    invite: Invite = None,
    assignments: Assignments = None,
    print_config: Annotated[
        bool, typer.Option("--print-config", help="Print every setting with its help, and stop.")
    ] = False,
) -> None:
    """Train an agent."""
    from rayward.config import schema
    from rayward.launch import compose, new_run
    from rayward.launch.launcher import Launcher

    asked = _asked(context)
    if print_config:
        print(schema.to_toml(new_run.public(compose.compose(env, asked)[0])), end="")
    else:
        _see_through(lambda: Launcher(address, detach, quiet=False, pip=pip or ()).start(env, asked, out, invite or []))


def _asked(context: typer.Context) -> dict[str, Any]:
    from rayward.config import flags, schema

    asked = flags.layer_from_flags({flag: context.params.get(flag) for flag in flags.FLAGS})
    return asked | dict(map(schema.parse_assignment, context.params["assignments"] or []))


@app.command()
def check(
    context: typer.Context,
    env: Env,
    algo: Algo = None,
    preset: Preset = None,
    reward: Reward = None,
    teacher: Teacher = None,
    assignments: Assignments = None,
    video: Annotated[Path, typer.Option(help="The sample pair: .webp, .gif, .mp4 or .webm.", metavar="FILE")] = Path(
        "sample-pair.webp"
    ),
    as_json: AsJson = False,
) -> None:
    """Show what a run would see and choose, and film a sample pair of clips. It starts no Ray."""
    from rayward.launch import check
    from rayward.runs.outputs import Output

    try:
        report = check.check(env, _asked(context), Output.at(video, "check"))
    except BadInputError as error:
        if as_json:
            print(json.dumps({"env": env, "findings": [], "refusal": str(error)}, indent=2))
        raise
    print(json.dumps(report, indent=2) if as_json else check.describe(report))
    if report["refusal"]:
        raise BadInputError(report["refusal"])


@app.command()
def resume(
    run: Run,
    steps: Annotated[int | None, _count("The new total of agent steps.")] = None,
    labels: Annotated[int | None, _count("The new total of answers. For a finished run it brings more steps.")] = None,
    actors: Actors = None,
    address: Address = None,
    pip: Pip = None,
    detach: Detach = False,
    host: Host = None,
    port: Port = None,
) -> None:
    """Go on from a run's checkpoint, with all its labels."""
    from rayward.config.flags import layer_from_flags
    from rayward.runs.folder import RunFolder

    RunFolder.open(run)
    from rayward.launch.launcher import Launcher

    changes = layer_from_flags({"steps": steps, "labels": labels, "actors": actors, "host": host, "port": port})
    _see_through(lambda: Launcher(address, detach, quiet=False, pip=pip or ()).resume(run, changes))


def _see_through(launch: Callable[[], Status]) -> None:
    from rayward.launch.launcher import Stopped

    # Ctrl-C also ends a `tee` that the output goes to.
    forgive_standard_streams()
    try:
        _print_status(launch())
    except Stopped as stopped:
        _print_status(stopped.summary)


@app.command()
def status(run: RunOrLink, as_json: AsJson = False) -> None:
    """Show how a run is doing."""
    from rayward.launch import control

    if as_json:
        print(json.dumps(control.status(run), indent=2))
    else:
        _print_status(control.status(run))


@app.command()
def scale(run: RunOrLink, actors: Annotated[int, _count("Actor processes.")]) -> None:
    """Change a live run's number of actors."""
    from rayward.launch import control

    control.scale(run, actors)
    print(f"scaling to {actors} actors")


@app.command()
def fetch(
    run: Run,
    address: Address = None,
    abandon: Annotated[bool, typer.Option("--abandon", help="The cluster is gone: keep what is here.")] = False,
) -> None:
    """Bring a run's folder back from its cluster."""
    from rayward.runs.folder import RunFolder

    folder = RunFolder.open(run)
    if abandon:
        folder.write_record(cluster=None)
    elif folder.is_on_cluster:
        from rayward.cluster import remote

        remote.fetch(folder, address)
    _print_status(folder.read_status())


@app.command()
def stop(run: RunOrLink) -> None:
    """Stop a run, and save it."""
    from rayward.launch import control

    control.stop(run)
    if not control.is_link(run):
        _print_status(control.status(run))


@app.command()
def serve(run: Run, host: Host = None, port: Port = None, invite: Invite = None) -> None:
    """Bring up the page of a run that is not training. On a live run, it prints the links."""
    from rayward.server.stopped_run import serve

    if more := serve(run, host, port, invite or []):
        from rayward.launch.launcher import Launcher
        from rayward.runs.folder import RunFolder

        address = {"labeling.host": host} if host else {}
        _see_through(lambda: Launcher(None, False, quiet=False).keep_teaching(RunFolder.open(run), more, address))


@app.command(name="eval")
def evaluate(
    run: Run,
    episodes: Annotated[int, _count("Episodes to play.", 1, 100_000)] = 20,
    seed: Annotated[int, _count("The first episode's seed.")] = 0,
    video: Annotated[Path | None, _option("Film the first episode: .mp4, .webm, .gif or .webp.", "FILE")] = None,
    save: Annotated[str | None, _option("Keep the episodes for --demos: a Minari id or a folder.", "DATASET")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a run's greedy policy on the unmodified task."""
    from rayward.runs.folder import RunFolder

    RunFolder.open(run)
    from rayward.results.policy import load_policy
    from rayward_core.experience import success_rate

    policy = load_policy(run)
    if video:
        policy.film(video, seed)
    played = policy.save(save, episodes, seed) if save else policy.play(episodes, seed)
    returns, success = [episode.score for episode in played], success_rate(played)
    if any(map(math.isnan, returns)):
        raise RaywardError("the environment's own reward is NaN, so there is no score")
    mean, std = statistics.fmean(returns), statistics.pstdev(returns)
    if as_json:
        print(
            json.dumps(
                {"eval_return": mean, "std": std, "episodes": episodes, "returns": returns, "success_rate": success}
            )
        )
    else:
        print(
            f"return {mean:,.1f} ± {std:,.1f} over {episodes} episodes ({min(returns):,.1f} to {max(returns):,.1f})"
            + ("" if success is None else f", success {success:.0%}")
        )


@app.command()
def export(run: Run, file: Annotated[Path, typer.Argument(metavar="FILE.onnx")]) -> None:
    """Write the policy, from raw observations to real actions, as an ONNX model."""
    from rayward.runs.folder import RunFolder
    from rayward.runs.outputs import Output

    RunFolder.open(run)
    Output.at(file, "export")
    from rayward.results.policy import load_policy

    print(load_policy(run).export(file))


@app.command()
def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Run folders. Seeds are grouped.")],
    out: Annotated[
        Path | None, _option("[default: report.html, in the run's folder if there is one run]", "FILE")
    ] = None,
) -> None:
    """Write one HTML page with the runs' curves, reward models and clips."""
    from rayward.results.report import TITLE
    from rayward.runs.folder import RunFolder
    from rayward.runs.outputs import Output

    folders = [RunFolder.open(run) for run in runs]
    file = out or (folders[0].path if len(folders) == 1 else Path()) / "report.html"
    output = Output.at(file, "report", TITLE)
    from rayward.results.report.page import write_report

    print(*write_report(folders, output), file, sep="\n")


@labels_app.command(name="export")
def export_labels(run: Run, file: Annotated[Path, typer.Argument(help="FILE.csv gets the answers alone.")]) -> None:
    """Write a run's labels, with their segments and clips, to one file."""
    from rayward.runs import labels

    print(f"{labels.export_labels(run, file):,} labels written to {file}")


@labels_app.command(name="import")
def import_labels(
    run: Run,
    file: Annotated[Path, typer.Argument(help="A file from `labels export`, zipped or not, or its CSV.")],
    across_tasks: AcrossTasks = None,
) -> None:
    """Add an export's labels, and the answers changed in it, to a run that is not training."""
    from rayward.runs import labels

    merged, doubts = labels.import_labels(run, file, bool(across_tasks))
    for doubt in doubts:
        print(doubt, file=sys.stderr)
    print(merged)


@labels_app.command(name="stats")
def label_stats(run: Run, as_json: AsJson = False) -> None:
    """Counts, each labeller's pace and side bias, and their agreement."""
    from labeling import stats
    from rayward.runs import labels

    figures = labels.label_stats(run)
    print(json.dumps(figures, indent=2) if as_json else stats.describe(figures))


def _print_status(status: Status) -> None:
    print(f"{status['state']}: {describe(status)}")
    for line in [*status["notices"], *describe_outcome(status)]:
        print(line)


def _interrupt_on_signals() -> None:
    """A wrapper such as `timeout` passes on a signal that came here too, which must not count as a second Ctrl-C."""
    latest = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal latest
        if time.monotonic() - latest > ECHO_SECONDS:
            latest = time.monotonic()
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    signal.signal(signal.SIGINT, interrupt)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    _interrupt_on_signals()
    try:
        check_system()
        claim_names()
        app(prog_name="rayward")
    except (RaywardError, OSError) as error:
        print(f"rayward: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
