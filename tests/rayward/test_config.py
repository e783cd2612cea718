import operator
import os
import subprocess
import sys
import tomllib
import types

import gymnasium
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learner.acting import NetworkPolicy
from rayward.config import schema, typed
from rayward.launch import preflight
from rayward.launch.compose import compose
from rayward.supervisor import schedule, sizes
from rayward_core.errors import BadInputError
from reward_model.network.fitter import NetworkFitter
from reward_model.predictor import RewardPredictor
from tests.support import sights
from tests.support.processes import rayward


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("Cartpole-v1", "the nearest is 'CartPole-v1'"),
        ("ALE/Pnog-v5", "the nearest is 'ALE/Pong-v5'"),
        ("CartPole-v1 --set learner.gama=0.9", "the nearest is 'learner.gamma'"),
        ("CartPole-v1 --set gamma=0.9", "the nearest is 'learner.gamma'"),
        ("CartPole-v1 --set learner.gamma=2", "learner.gamma = 2: it should be less than or equal to 1"),
        ("CartPole-v1 --teacher oracel", "the nearest is 'oracle'"),
        ("CartPole-v1 --teacher nowhere.py:score", "there is no file"),
        ("CartPole-v1 --labels-from nowhere", "there is no file or run"),
        ("CartPole-v1 --store redis://:se/cret@127.0.0.1:1", "%-escaped"),
        ("Pendulum-v1 --algo dqn", "DQN needs discrete actions"),
        ("CartPole-v1 --algo sac", "SAC needs continuous actions"),
        ("CartPole-v1 --set labeling.selector=leed", "the nearest is 'lead'"),
        ("CartPole-v1 --address http://127.0.0.1:1", "the Ray cluster at http://127.0.0.1:1 can't be used"),
        ("ALE/Pong-v5 --reward env --steps 1000 --set replay.capacity=4000000000", "lower replay.capacity"),
        ("CartPole-v1 --algo a2c --set learner.double=false", "learner.double = False has no effect with a2c"),
        ("CartPole-v1 --set reward_model.patches=8", "reward_model.patches needs pictures"),
        ("CartPole-v1 --set reward_model.overview=true", "no effect with a reward that has no patches"),
        ("ALE/Pong-v5 --set reward_model.patches=8 --set reward_model.dropout=0.1", "dropout = 0.1 has no effect"),
        ("Hopper-v5 --set learner.pessimism=0.5", "learner.pessimism = 0.5 has no effect with one critic"),
        ("nowhere.toml", "No such file"),
        ("ALE/Pong-v5 --reward env --preset nature --set replay.capacity=4000000000", "lower replay.capacity"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing_behind(tmp_path, arguments, cause):
    result = rayward("train", *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n"), list(tmp_path.iterdir())) == (2, 1, []), result.stderr
    assert cause in result.stderr
    assert "/cret" not in result.stderr


def test_flags_beat_the_file_and_the_printed_config_reads_back_the_same(tmp_path):
    text = '[env]\r\nid = "FrozenLake-v1"\r\nkwargs = {is_slippery = false}\r\n[run]\r\nsteps = 5\r\nseed = 3\r\n'
    (tmp_path / "saved on Windows.toml").write_bytes(text.encode("utf-8-sig"))
    flags = ["--steps", 7, "--set", "env.kwargs.map_name=8x8", "--store", "redis://:secret@127.0.0.1:1"]
    printed = rayward("train", tmp_path / "saved on Windows.toml", *flags, "--print-config").stdout
    settings = tomllib.loads(printed)
    assert (settings["run"]["steps"], settings["run"]["seed"], settings["learner"]["tabular"]) == (7, 3, True)
    assert settings["env"]["kwargs"] == {"is_slippery": False, "map_name": "8x8"}
    assert "secret" not in printed
    (tmp_path / "printed.toml").write_text(printed)
    assert rayward("train", tmp_path / "printed.toml", "--print-config").stdout == printed


def test_a_toml_fault_names_its_line(tmp_path):
    (tmp_path / "bad.toml").write_text('[env]\nid = "CartPole-v1"\n[run]\nsteps = 10,000\n')
    with pytest.raises(BadInputError, match="line 4"):
        compose(str(tmp_path / "bad.toml"), {})


@given(st.sampled_from(list(schema.FIELDS)), st.text() | st.sampled_from(["nan", "inf", "-1", "1e3", "[1]", "true"]))
def test_any_assignment_is_refused_or_survives_config_toml(name, text):
    try:
        config = schema.build(dict([schema.parse_assignment(f"{name}={text}")]))
    except BadInputError:
        return
    assert schema.build(schema.from_toml(schema.to_toml(config))) == config


@pytest.mark.parametrize(
    "layer", [{"learner.hidden": [0]}, {"env.frame_size": [-1, 9]}, {"learner.learning_rate": float("inf")}]
)
def test_impossible_sizes_are_refused(layer):
    with pytest.raises(BadInputError, match=next(iter(layer))):
        schema.build(layer)


def test_the_nature_preset_is_the_papers():
    config, task = compose("PongNoFrameskip-v4", {"run.preset": "nature", "run.reward": "env"})
    learner = config.learner
    assert (task.spec.stack, task.spec.parts[0].shape) == (4, (1, 84, 84))
    assert (learner.convolutions, learner.hidden) == (((32, 8, 4), (64, 4, 2), (64, 3, 1)), (512,))
    assert (learner.batch_size, config.pacer.samples_per_insert, learner.target_period) == (32, 8, 10_000)
    assert (learner.optimiser, learner.learning_rate, learner.gamma, learner.loss) == ("rmsprop", 2.5e-4, 0.99, "huber")
    assert (config.replay.capacity, config.replay.n_step, config.pacer.warmup_steps) == (10**6, 1, 50_000)
    assert (config.actors.final_epsilon, config.actors.epsilon_steps, config.env.clip_rewards) == (0.1, 10**6, True)
    assert not any((learner.double, learner.dueling, learner.layer_norm, config.replay.priority_exponent))


@pytest.mark.parametrize(("game", "hidden"), [("Breakout", True), ("Boxing", False)])
def test_an_atari_preference_run_hides_endings_and_the_score_or_says_that_it_cannot(game, hidden):
    job = preflight.check(*compose(f"ALE/{game}-v5", {"labeling.teacher": "oracle"}))
    assert (job.config.env.ending, job.config.env.life_loss_ends) == ("hidden", False)
    assert bool(job.config.env.hidden_boxes) == hidden != bool(job.notices)


def test_the_christiano_preset_is_the_papers():
    atari, task = compose("ALE/Pong-v5", {"run.preset": "christiano"})
    assert (atari.run.algo, atari.actors.envs, atari.actors.chunk_steps, atari.learner.gamma) == ("a2c", 16, 5, 0.99)
    assert (atari.learner.learning_rate, atari.learner.decay_share, atari.learner.entropy_bonus) == (7e-4, 1, 0.01)
    assert (atari.reward_model.scale, atari.reward_model.window, atari.labeling.segment_steps) == (0.05, 3000, 25)
    assert (schedule.upfront_labels(atari, schedule.Extension()), atari.pacer.label_margin) == (500, 0)
    assert schedule.learning_rate(atari, 50_000_000, schedule.Extension()) == pytest.approx(7e-4 * 3 / 8)
    fitter = NetworkFitter(task.spec, atari.reward_model, centred=True, seed=0)
    fitter._dataset = range(500)
    labels_trained_on = [
        atari.reward_model.batch_size * fitter._updates_for(1, 80_000, first) for first in (True, False)
    ]
    assert (labels_trained_on, atari.reward_model.output_penalty) == ([200 * 500, 80_000 / 10], 0)
    body, _ = compose("Swimmer-v5", {"run.preset": "christiano"})
    assert body.reward_model.output_penalty == 0
    assert (body.run.algo, body.learner.gamma, body.learner.gae_lambda) == ("trpo", 0.995, 0.97)
    assert (body.learner.entropy_bonus, body.labeling.segment_steps, body.labeling.upfront) == (0.001, 38, 0.25)
    assert (body.env.ending, body.env.unseen_rewards, body.labeling.rate_halving_steps) == (
        "absorbing",
        ("reward_ctrl",),
        2e6,
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(word, False) for word in ("false", "False", "FALSE")],
        *[(word, None) for word in ("None", "null")],
        *[(".5", 0.5), ("-.5e1", -5.0), ("5.", 5.0), ("007", 7), ("8x8", "8x8"), ("'FALSE'", "FALSE"), ("4k", "4k")],
        *[("[1, None, 'a']", [1, None, "a"]), ("{'deep': {'on': True}}", {"deep": {"on": True}})],
    ],
)
def test_an_argument_is_what_it_looks_like_and_stays_so_in_config_toml(text, expected):
    config = schema.build(dict([schema.parse_assignment(f"env.kwargs.given={text}")]))
    for kwargs in (config.env.kwargs, schema.build(schema.from_toml(schema.to_toml(config))).env.kwargs):
        assert repr(kwargs["given"]) == repr(expected)


@pytest.mark.parametrize(
    ("text", "cause"), [("no", "true or false"), ('"false"', "true or false"), ("[FALSE]", "quotes")]
)
def test_text_that_would_count_as_true_is_refused(text, cause):
    with pytest.raises(BadInputError, match=cause):
        compose("FrozenLake-v1", dict([schema.parse_assignment(f"env.kwargs.is_slippery={text}")]))


@given(st.integers(0, 10**12))
def test_a_count_reads_the_same_however_it_is_written(number):
    forms = [f"{number:,}", f"{number:_}", f"{number:,}".replace(",", " "), f"{number / 1000:.3f}k", f"{number}.0e0"]
    assert set(map(typed.count, forms)) == {number}


@pytest.mark.parametrize("text", ["1.000", "1,5", "1,00,0", "2.5", "1e-1", "1e9999", "many", ""])
def test_a_count_that_is_unclear_is_refused(text):
    with pytest.raises(BadInputError, match=r"run.steps.*whole number"):
        schema.build(dict([schema.parse_assignment(f"run.steps={text}")]))


def test_flags_are_read_as_people_type_them(tmp_path):
    flags = ["--steps", "1e6", "--labels", "1.5k", "--algo", "SAC", "--teacher", "Oracle", "--preset", "Fast"]
    flags += ["--set", "replay.capacity=1,000,000", "--set", "run.ship=['~/x']"]
    printed = rayward("train", "Pendulum-v1", *flags, "--print-config", env=os.environ | {"HOME": str(tmp_path)})
    config = schema.build(schema.from_toml(printed.stdout))
    assert (config.run.steps, config.labeling.labels, config.replay.capacity) == (10**6, 1500, 10**6)
    assert (config.run.algo, config.labeling.teacher, config.run.ship) == ("sac", "oracle", (f"{tmp_path}/x",))


def test_windows_gets_one_sentence():
    code = "import sys, rayward.cli as cli; sys.platform = 'win32'; sys.modules['fcntl'] = None; cli.main()"
    result = subprocess.run([sys.executable, "-c", code, "status", "run"], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr.count("\n"), "WSL" in result.stderr) == (1, 1, True)


@pytest.mark.parametrize(
    ("env", "layer"),
    [
        ("CartPole-v1", {"run.algo": "trpo", "replay.shards": 2}),
        ("CartPole-v1", {"run.algo": "a2c", "learner.batch_size": 32}),
        ("CartPole-v1", {"learner.entropy_bonus": 0.5}),
        ("Pendulum-v1", {"actors.final_epsilon": 0.5}),
        ("FrozenLake-v1", {"learner.hidden": [8]}),
    ],
)
def test_a_setting_that_the_algorithm_would_ignore_is_refused_unless_it_is_at_its_default(env, layer):
    name = [*layer][-1]
    with pytest.raises(BadInputError, match=f"{name} .* no effect"):
        compose(env, layer)
    default = schema.FIELDS[name].default_factory()
    assert operator.attrgetter(name)(compose(env, layer | {name: default})[0]) == default


@pytest.mark.parametrize(
    ("env", "layer", "cause"),
    [
        ("CartPole-v1", {"replay.shards": 256}, "--shards"),
        ("CartPole-v1", {"learner.hidden": [8192] * 40}, "learner.hidden"),
        ("CartPole-v1", {"reward_model.hidden": [8192] * 40}, "reward_model.hidden"),
        (sights.seeing(gymnasium.spaces.Discrete(10**6), 5), {}, "the size of an observation"),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_with_the_setting_to_lower(monkeypatch, env, layer, cause):
    monkeypatch.setattr("psutil.virtual_memory", lambda: types.SimpleNamespace(total=32 << 30))
    with pytest.raises(BadInputError, match=f"of memory.*{cause}"):
        preflight.check_machine(preflight.check(*compose(env, {"labeling.teacher": "oracle"} | layer)))


@pytest.mark.parametrize(
    ("env", "asked"),
    [
        ("CartPole-v1", {}),
        ("ALE/Pong-v5", {"run.preset": "nature"}),
        ("ALE/Pong-v5", {}),
        (sights.TwoSenses, {}),
    ],
)
def test_the_sizes_that_memory_is_planned_by_are_the_networks_own(env, asked):
    config, task = compose(env, asked)
    policy = NetworkPolicy(task.spec, config.learner, config.algorithm).network
    ensemble = RewardPredictor(task.spec, config.reward_model).ensemble
    for size, network in ((sizes.of_policy, policy), (sizes.of_reward, ensemble)):
        arrays = list(network.parameters()) or network.buffers()
        assert size(config, task.spec).weights == pytest.approx(sum(array.numel() for array in arrays), rel=0.12)
