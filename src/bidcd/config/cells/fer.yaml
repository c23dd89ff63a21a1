# A real Panda under the fer_ros2 driver, with two D415s, one on each side of its hand. Lengths are metres.
version: 2
base_frame: fer_link0

# From 2 cm below the table top to just above the tallest part.
workspace:
  x: [0.30, 0.70]
  y: [-0.20, 0.20]
  z: [-0.02, 0.15]

robot:
  group: fer_arm
  flange: fer_link8
  controller: effort_trajectory_controller  # the driver loads it inactive
  urdf: package://franka_description/robots/fer/fer.urdf.xacro
  srdf: package://franka_description/robots/fer/fer.srdf.xacro
  xacro_args: {hand: true, ee_id: franka_hand}
  joints:  # radians
    fer_joint1: [-2.8973, 2.8973]
    fer_joint2: [-1.7628, 1.7628]
    fer_joint3: [-2.8973, 2.8973]
    fer_joint4: [-3.0718, -0.0698]
    fer_joint5: [-2.8973, 2.8973]
    fer_joint6: [-0.0175, 3.7525]
    fer_joint7: [-2.8973, 2.8973]
  park: [0, -0.5, 0, -2.2, 0, 1.9, 0.785]
  bracket: {x: [-0.06, 0.06], y: [-0.06, 0.06], z: [0, 0.04]}

# Everything else within the arm's reach, such as:
# obstacles:
#   wall: {x: [-0.6, -0.5], y: [-1, 1], z: [0, 1.5]}

# For real cameras, add each one's serial. `bidcd calibrate` replaces these nominal mounts.
cameras:
  wrist_a:
    mount: {parent: fer_link8, xyz: [0.039, -0.039, 0.060], rpy_deg: [-8.2, 0, 45]}
  wrist_b:
    mount: {parent: fer_link8, xyz: [-0.046, 0.046, 0.035], rpy_deg: [9.2, 0, 45]}
