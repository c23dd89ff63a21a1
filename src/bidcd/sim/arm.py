"""What the arm brings into a view: its fingers, its shadow, and a lamp on its wrist."""

from dataclasses import replace

import numpy as np

from bidcd.geometry.arrays import Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import look_along, transform_points
from bidcd.sim.materials import Material
from bidcd.sim.scene import Body, Lamp, Scene
from bidcd.sim.shading import Lights
from bidcd.sim.shapes import box, tube
from bidcd.sim.tracer import Tracer

# In the frame of the wrist cameras: z forward, x right.
HAND_CORNERS = (-0.1, -0.06, -0.15), (0.1, 0.06, -0.01)
WRIST = np.array([0.0, 0.0, -0.12])
WRIST_LAMP = np.array([0.0, -0.05, 0.01])

WRIST_LAMP_IRRADIANCE = 0.25  # a room lamp has 0.3 to 0.9
FOREARM_RADIUS = 0.06
ELBOW = np.array([-0.5, 0.0, 0.7])  # from the middle of the table


def fingers(base_from_camera: Transform) -> Body:
    """Make two gripper fingers that reach into the bottom of the image, nearer than the camera can measure."""
    pair = [box((side * 0.025, 0.035, 0.06), (side * 0.042, 0.05, 0.17)) for side in (-1, 1)]
    return Body(Mesh.joined(pair).moved(base_from_camera), Material("finger", np.full(3, 0.04)))


def lights_with_arm(scene: Scene, base_from_rig: Transform) -> Lights:
    """Add the arm's shadow and a lamp beside the cameras to the room's lights. The arm itself is never seen."""
    wrist = transform_points(base_from_rig, WRIST)
    to_elbow = scene.focus + ELBOW - wrist
    forearm_length = float(np.linalg.norm(to_elbow))
    forearm = tube(0, FOREARM_RADIUS, 0, forearm_length).moved(look_along(wrist, to_elbow))
    hand = box(*HAND_CORNERS).moved(base_from_rig)
    arm = Body(Mesh.joined([hand, forearm]), Material("arm", np.ones(3)))
    lamp = Lamp(transform_points(base_from_rig, WRIST_LAMP), np.full(3, WRIST_LAMP_IRRADIANCE))
    return Tracer(replace(scene.with_bodies(arm), lamps=(*scene.lamps, lamp))).room_lights
