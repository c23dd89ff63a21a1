import pytest
from franka_cell import cell_with

from bidcd.capture.collision_model import check_collision_model, declared_shapes
from bidcd.errors import BidcdError

ROBOT = cell_with().robot


def urdf(*shaped, bare=()):
    mesh = '<collision><geometry><mesh filename="package://arm/{}.stl"/></geometry></collision>'
    links = [f'<link name="{name}">{mesh.format(name)}</link>' for name in shaped]
    links += [f'<link name="{name}"><visual><geometry><box/></geometry></visual></link>' for name in bare]
    return f'<robot>{"".join(links)}<joint name="panda_joint1"><child link="upper"/></joint></robot>'


def test_a_driver_may_have_more_shapes_than_the_cell_but_not_fewer():
    with_hand, without_hand = urdf("upper", "hand"), urdf("upper", bare=["flange"])
    assert declared_shapes(without_hand) == {"upper": 1}
    check_collision_model(with_hand, declared_shapes(with_hand), ROBOT, without_hand)
    with pytest.raises(BidcdError, match=r"no collision shape for hand\..*load_gripper:=true"):
        check_collision_model(without_hand, declared_shapes(without_hand), ROBOT, with_hand)


def test_a_mesh_that_did_not_load_is_named():
    model = urdf("upper", "hand")
    with pytest.raises(BidcdError, match=r"shapes of hand did not load.*package://arm/hand\.stl"):
        check_collision_model(model, {"upper": 1, "hand": 0}, ROBOT, model)


def test_a_cell_without_a_urdf_still_expects_a_shape_after_each_joint():
    with pytest.raises(BidcdError, match="no collision shape for upper"):
        check_collision_model(urdf("base", bare=["upper"]), {"base": 1}, ROBOT, None)
