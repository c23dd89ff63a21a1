# A UR5e with two D415s on its flange, and no gripper. Lengths are metres.
# It has the names of Universal Robots' driver. Its base_link is the teach pendant's base, turned by 180°.
version: 2
base_frame: base_link

# From 2 cm below the table top to just above the tallest part.
workspace:
  x: [0.35, 0.75]
  y: [-0.20, 0.20]
  z: [-0.02, 0.15]

robot:
  group: ur_manipulator
  flange: tool0
  controller: scaled_joint_trajectory_controller
  urdf: package://ur_description/urdf/ur.urdf.xacro
  srdf: package://ur_moveit_config/srdf/ur.srdf.xacro
  xacro_args: {name: ur5e, ur_type: ur5e}
  joints:  # radians; narrower than the arm's, to keep the elbow up and the cables from winding
    shoulder_pan_joint: [-2.0, 2.0]
    shoulder_lift_joint: [-3.1416, 0]
    elbow_joint: [0, 2.9]
    wrist_1_joint: [-4.7124, 1.5708]
    wrist_2_joint: [-3.1416, 0]
    wrist_3_joint: [-3.1416, 3.1416]
  park: [0, -1.75, 1.5, -1.32, -1.57, 0]
  speed: 0.1
  bracket: {x: [-0.06, 0.06], y: [-0.06, 0.06], z: [0, 0.04]}

# Everything else within the arm's reach, such as:
# obstacles:
#   wall: {x: [-0.6, -0.5], y: [-1, 1], z: [0, 1.5]}

# For real cameras, add each one's serial. `bidcd calibrate` replaces these nominal mounts.
cameras:
  wrist_a:
    mount: {parent: tool0, xyz: [-0.035, -0.055, 0.060], rpy_deg: [-8.2, 0, 0]}
  wrist_b:
    mount: {parent: tool0, xyz: [-0.035, 0.055, 0.060], rpy_deg: [8.2, 0, 0]}
