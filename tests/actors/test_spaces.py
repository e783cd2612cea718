import numpy as np
import pytest
from gymnasium import spaces

from actors.spaces.actions import actions_of
from actors.spaces.observations import observations_of
from rayward_core.errors import BadInputError


def test_a_discrete_observation_counts_from_its_start():
    assert observations_of(spaces.Discrete(3, start=-7), (8, 8)).encode(-5).tolist() == [2]


def test_nested_observations_are_flattened():
    space = spaces.Dict(
        {"a": spaces.Tuple([spaces.Discrete(2, start=1), spaces.MultiBinary(1)]), "b": spaces.Box(0, 9)}
    )
    frame = observations_of(space, (8, 8)).encode({"b": np.array([7.0]), "a": (2, np.array([1]))})
    assert frame.tolist() == [0, 1, 1, 7]


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize(("top", "dtype"), [(255, np.uint8), (1, np.float32)])
def test_images_read_the_same_in_either_order_and_scale(channels_first, top, dtype):
    image = np.zeros((3, 64, 48), dtype)
    image[1, :32] = top
    image = image if channels_first else image.transpose(1, 2, 0)
    frame = observations_of(spaces.Box(0, top, image.shape, dtype), (2, 1)).encode(image)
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


@pytest.mark.parametrize("space", [spaces.Box(-np.inf, 1), spaces.MultiBinary(60), spaces.Text(5)])
def test_actions_that_can_be_neither_listed_nor_scaled_are_refused(space):
    with pytest.raises(BadInputError, match="actions"):
        actions_of(space)


def test_continuous_actions_span_their_own_bounds_and_never_pass_them():
    actions = actions_of(spaces.Box(np.float32([[2, -10]]), np.float32([[4, 30]])))
    decoded = actions.decode(np.array([[-1, 1], [0, 0.5], [7, -7]]))
    assert [action.tolist() for action in decoded] == [[[2, 30]], [[3, 20]], [[4, -10]]]
    assert actions.encode(decoded[1]).tolist() == [0, 0.5]
