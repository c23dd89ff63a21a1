# An FR3 with two D415s, one on each side of its hand. Lengths are metres.
version: 2
base_frame: fr3_link0

# From 2 cm below the table top to just above the tallest part.
workspace:
  x: [0.30, 0.70]
  y: [-0.20, 0.20]
  z: [-0.02, 0.15]

robot:
  group: fr3_arm
  flange: fr3_link8
  controller: fr3_arm_controller  # franka_fr3_moveit_config starts it
  urdf: package://franka_description/robots/fr3/fr3.urdf.xacro
  srdf: package://franka_description/robots/fr3/fr3.srdf.xacro
  xacro_args: {hand: true, ee_id: franka_hand}
  joints:  # radians
    fr3_joint1: [-2.7437, 2.7437]
    fr3_joint2: [-1.7837, 1.7837]
    fr3_joint3: [-2.9007, 2.9007]
    fr3_joint4: [-3.0421, -0.1518]
    fr3_joint5: [-2.8065, 2.8065]
    fr3_joint6: [0.5445, 4.5169]
    fr3_joint7: [-3.0159, 3.0159]
  park: [0, -0.5, 0, -2.2, 0, 1.9, 0.785]
  bracket: {x: [-0.06, 0.06], y: [-0.06, 0.06], z: [0, 0.04]}

# Everything else within the arm's reach, such as:
# obstacles:
#   wall: {x: [-0.6, -0.5], y: [-1, 1], z: [0, 1.5]}

# For real cameras, add each one's serial. `bidcd calibrate` replaces these nominal mounts.
cameras:
  wrist_a:
    mount: {parent: fr3_link8, xyz: [0.039, -0.039, 0.060], rpy_deg: [-8.2, 0, 45]}
  wrist_b:
    mount: {parent: fr3_link8, xyz: [-0.046, 0.046, 0.035], rpy_deg: [9.2, 0, 45]}
