"""Labels and rewards are for the task that they were made on."""

import pytest

import rayward
from rayward.launch import inheritance
from rayward.launch.compose import compose
from rayward.runs import labels
from tests.support import sights
from tests.support.inline import train_inline
from tests.support.stopped_run import stopped_run

FILE = sights.__file__
TINY = {"labeling.teacher": "oracle", "labeling.labels": 8, "run.steps": 800, "run.eval_episodes": 0}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    run = tmp_path_factory.mktemp("source") / "run"
    train_inline(f"{FILE}:Side", run, TINY | {"env.ending": "hidden", "env.kwargs.length": 19})
    labels.export_labels(run, run.with_suffix(".zip"))
    return run


def sources_of(run):
    return [{"run.labels_from": run}, {"run.labels_from": run.with_suffix(".zip")}, {"run.reward_from": run}]


@pytest.mark.parametrize(
    ("env", "kwargs", "cause"),
    [
        (f"{FILE}:Side", {"length": 19, "mirrored": True}, "with another env.kwargs.mirrored;"),
        (f"{FILE}:Side", {}, "with another env.kwargs.length;"),
        (f"{FILE}:OtherSide", {"length": 19}, "sights:Side, not sights:OtherSide"),
    ],
)
def test_another_task_with_the_same_spaces_is_refused_unless_it_is_meant(source, env, kwargs, cause):
    for layer in sources_of(source):
        with pytest.raises(rayward.BadInputError, match=f"{cause}.*--across-tasks"):
            inheritance.check_sources(*compose(env, layer | {"env.kwargs": kwargs}))
        inheritance.check_sources(*compose(env, layer | {"env.kwargs": kwargs, "run.across_tasks": True}))


@pytest.mark.parametrize("env", [f"{FILE}:Side", sights.Side, "tests.support.sights:Side"])
def test_the_same_task_is_taken_however_it_is_named_and_keeps_its_ending(source, env):
    for layer in sources_of(source):
        config, task = compose(env, layer | {"env.kwargs.length": 19})
        assert (inheritance.check_sources(config, task), config.env.ending) == ([], "hidden")


def test_one_bodys_reward_is_not_anothers(tmp_path):
    train_inline("Walker2d-v5", tmp_path / "run", TINY)
    with pytest.raises(rayward.BadInputError, match="is for Walker2d, not HalfCheetah"):
        rayward.train("HalfCheetah-v5", reward_from=tmp_path / "run", out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_an_import_makes_the_same_check_and_an_export_holds_no_argument(source, tmp_path):
    run = stopped_run(tmp_path / "run", 2, [("Ada", "tie")], f"{FILE}:Side", {"env.kwargs.length": 31_415})
    with pytest.raises(rayward.BadInputError, match=r"env\.kwargs\.length"):
        labels.import_labels(run, source)
    assert labels.import_labels(run, source, across_tasks=True)[0].new == 8
    assert "31415" not in repr(labels.read_labels(run).task)
