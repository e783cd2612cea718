import numpy as np
import pytest
from gymnasium import spaces

from actors.settings import EnvSettings
from actors.spaces.actions import actions_of
from actors.spaces.leaves import shrink
from actors.task import Task
from rayward.launch.compose import compose
from rayward_core.errors import BadInputError
from rayward_core.user_code import reference_to
from tests.support import sights
from tests.support.inline import UNPROBED


def task_seeing(space, size=(8, 8), **settings):
    return Task(EnvSettings(reference_to(sights.seeing(space, space.sample())), frame_size=size, **settings))


def test_a_discrete_observation_counts_from_its_start():
    assert task_seeing(spaces.Discrete(3, start=-7), (8, 8)).frame(-5).tolist() == [2]


def test_nested_observations_are_flattened():
    space = spaces.Dict(
        {"a": spaces.Tuple([spaces.Discrete(2, start=1), spaces.MultiBinary(1)]), "b": spaces.Box(0, 9)}
    )
    frame = task_seeing(space, (8, 8)).frame({"b": np.array([7.0]), "a": (2, np.array([1]))})
    assert frame.tolist() == [0, 1, 1, 7]


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize(("top", "dtype"), [(255, np.uint8), (1, np.float32)])
def test_images_read_the_same_in_either_order_and_scale(channels_first, top, dtype):
    image = np.zeros((3, 64, 48), dtype)
    image[1, :32] = top
    image = image if channels_first else image.transpose(1, 2, 0)
    frame = task_seeing(spaces.Box(0, top, image.shape, dtype), (2, 1)).frame(image)
    assert frame.dtype == np.uint8
    assert frame[..., 0].tolist() == [[0, 0], [255, 0], [0, 0]]


@pytest.mark.parametrize(
    ("space", "count"),
    [(spaces.Discrete(3, start=4), 3), (spaces.MultiDiscrete([2, 3], start=[1, -1]), 6), (spaces.MultiBinary(3), 8)],
)
def test_every_action_is_listed_once(space, count):
    actions = actions_of(space).choices
    assert len({str(action) for action in actions}) == count
    assert all(action in space for action in actions)


@pytest.mark.parametrize("space", [spaces.Box(-np.inf, 1), spaces.MultiBinary(6000), spaces.Text(5)])
def test_actions_that_can_be_neither_listed_nor_scaled_are_refused(space):
    with pytest.raises(BadInputError, match="actions"):
        actions_of(space)


def test_continuous_actions_span_their_own_bounds_and_never_pass_them():
    actions = actions_of(spaces.Box(np.float32([[2, -10]]), np.float32([[4, 30]])))
    decoded = actions.decode(np.array([[-1, 1], [0, 0.5], [7, -7]]))
    assert [action.tolist() for action in decoded] == [[[2, 30]], [[3, 20]], [[4, -10]]]
    assert actions.encode(decoded[1]).tolist() == [0, 0.5]


@pytest.mark.parametrize("shape", [(96, 96), (36, 50), (32, 32), (210, 160)])
def test_pictures_shrink_and_grow_as_opencv_has_it(shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    frame = task_seeing(spaces.Box(0, 255, shape, np.uint8), (42, 40)).frame(image)
    assert frame[0] == pytest.approx(shrink(image.astype(np.float32), (42, 40)), abs=0.51)


def test_each_array_keeps_its_name_beside_a_picture_of_many_channels():
    env = sights.TwoSenses()
    seen, _ = env.reset(seed=0)
    task = task_seeing(env.observation_space, (9, 8), flatten=False)
    assert [(part.name, part.shape) for part in task.spec.parts] == [("arm.switch", (2,)), ("camera", (6, 9, 8))]
    frame = task.frame(seen)
    assert frame["camera"][:, 4, 4].tolist() == (255 * seen["camera"][18, 16]).tolist()
    assert frame["arm.switch"].argmax() == seen["arm"]["switch"] - 1


def test_pictures_that_the_environment_has_stacked_become_channels():
    stacked = np.arange(12, dtype=np.uint8).reshape(4, 1, 1, 3) * np.ones((4, 32, 32, 3), np.uint8)
    frame = task_seeing(spaces.Box(0, 255, stacked.shape, np.uint8), (2, 2), flatten=False).frame(stacked)
    assert frame[:, 0, 0].tolist() == list(range(12))


PICTURE = spaces.Box(0, 255, (48, 88, 3), np.uint8)
LARGEST = np.finfo(np.float32).max


@pytest.mark.parametrize(
    ("factory", "cause"),
    [
        (sights.seeing(PICTURE, np.zeros((88, 48, 3), np.uint8)), r"shape \(88, 48, 3\), but its space says \(48, 88"),
        (sights.seeing(PICTURE, np.zeros((3, 48, 88), np.uint8)), "has the shape"),
        (sights.seeing(spaces.Dict(eye=PICTURE), {"eye": np.zeros((88, 48, 3))}), "observation.eye has the shape"),
        (sights.seeing(spaces.Box(0, 1, (32, 32)), np.full((32, 32), 200)), "runs from 200 to 200"),
        (sights.seeing(PICTURE, np.full((48, 88, 3), 0.5)), "it would be black"),
        (sights.seeing(spaces.Dict(gear=spaces.Discrete(3)), {"gear": -1}), "outside its space"),
        (sights.acting(spaces.Box(-LARGEST, LARGEST)), "env.action_bounds"),
        (sights.acting(spaces.Box(0, 1e10)), "env.action_bounds"),
    ],
)
def test_what_would_be_misread_is_refused(factory, cause):
    with pytest.raises(BadInputError, match=cause):
        compose(factory, UNPROBED)


def test_bounds_that_stand_in_for_none_are_not_taken_at_their_word():
    _, task = compose(sights.acting(spaces.Box(-LARGEST, LARGEST)), UNPROBED | {"env.action_bounds": [-2, 2]})
    assert np.ravel(task.actions.decode(np.array([[0.5], [-9]]))).tolist() == [1, -2]
    assert task_seeing(spaces.Box(0, LARGEST, (32, 32)), (8, 8)).frame(np.full((32, 32), 7.0)).max() == 7


def test_an_action_of_mixed_kinds_comes_back_as_it_went_in():
    space = spaces.Dict(b=spaces.Tuple([spaces.Discrete(3, start=2), spaces.Box(1, 5, ())]), a=spaces.MultiBinary(2))
    actions = actions_of(space)
    assert (actions.numbers, actions.groups) == (1, (3, 2, 2))
    drawn = actions.random((50,), np.random.default_rng(0))
    assert all(action["b"][0] in space["b"][0] and 1 <= action["b"][1] <= 5 for action in actions.decode(drawn))
    assert np.array([*map(actions.encode, actions.decode(drawn))]) == pytest.approx(drawn, abs=1e-6)


@pytest.mark.parametrize(("sizes", "algo", "size"), [([5] * 7, "sac", 35), ([3, 3], "dqn", 9)])
def test_many_combinations_are_factored_and_few_are_listed(sizes, algo, size):
    config, task = compose(sights.acting(spaces.MultiDiscrete(sizes)), UNPROBED)
    assert (config.run.algo, task.spec.actions) == (algo, size)


def test_a_listed_combination_is_legal_if_all_its_choices_are():
    actions = actions_of(spaces.MultiDiscrete([2, 3]))
    assert actions.mask(np.bool_([0, 1, 1, 0, 1])).tolist() == [0, 0, 0, 1, 0, 1]
    assert actions.mask(np.bool_([0, 0, 0, 0, 1])).tolist() == [0, 0, 1, 0, 0, 1], "a group that allows none allows all"
    with pytest.raises(BadInputError, match="6 entries"):
        actions.mask(np.ones(6, bool))


def test_only_the_chosen_keys_are_read_and_a_goal_is_read_from_where_the_agent_is():
    box = spaces.Box(-9, 9, (1,))
    space = spaces.Dict(achieved_goal=box, arm=spaces.Dict(left=box, right=box), desired_goal=box)
    seen = {"achieved_goal": [2.0], "arm": {"left": [3.0], "right": [4.0]}, "desired_goal": [7.0]}
    assert task_seeing(space, observation_keys=("desired_goal", "arm.right")).frame(seen).tolist() == [4, 7]
    assert task_seeing(space, relative_goal=True).frame(seen) == pytest.approx([2, 3, 4, 5, np.log(5)], abs=1e-4)
    with pytest.raises(BadInputError, match="nearest is 'arm'"):
        task_seeing(space, observation_keys=("arms",))
