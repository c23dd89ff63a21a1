# A Panda with two D415s, one on each side of its hand. Lengths are metres.
# It has the names of MoveIt's model, for simulation. For a real Panda, start from fer.yaml.
version: 2
base_frame: panda_link0

# From 2 cm below the table top to just above the tallest part.
workspace:
  x: [0.30, 0.70]
  y: [-0.20, 0.20]
  z: [-0.02, 0.15]

robot:
  group: panda_arm
  flange: panda_link8
  controller: panda_arm_controller
  urdf: package://moveit_resources_panda_description/urdf/panda.urdf
  srdf: package://moveit_resources_panda_moveit_config/config/panda.srdf
  joints:  # radians
    panda_joint1: [-2.8973, 2.8973]
    panda_joint2: [-1.7628, 1.7628]
    panda_joint3: [-2.8973, 2.8973]
    panda_joint4: [-3.0718, -0.0698]
    panda_joint5: [-2.8973, 2.8973]
    panda_joint6: [-0.0175, 3.7525]
    panda_joint7: [-2.8973, 2.8973]
  park: [0, -0.5, 0, -2.2, 0, 1.9, 0.785]
  bracket: {x: [-0.06, 0.06], y: [-0.06, 0.06], z: [0, 0.04]}

# Everything else within the arm's reach, such as:
# obstacles:
#   wall: {x: [-0.6, -0.5], y: [-1, 1], z: [0, 1.5]}

# For real cameras, add each one's serial. `bidcd calibrate` replaces these nominal mounts.
cameras:
  wrist_a:
    mount: {parent: panda_link8, xyz: [0.039, -0.039, 0.060], rpy_deg: [-8.2, 0, 45]}
  wrist_b:
    mount: {parent: panda_link8, xyz: [-0.046, 0.046, 0.035], rpy_deg: [9.2, 0, 45]}
