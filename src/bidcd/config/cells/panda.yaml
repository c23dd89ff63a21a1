# A Panda with two D415s, one on each side of its hand. Lengths are metres.
version: 1
base_frame: panda_link0

workspace:
  x: [0.30, 0.70]
  y: [-0.20, 0.20]
  z: [-0.02, 0.15]

cameras:
  wrist_a:
    mount: {parent: panda_link8, xyz: [0.039, -0.039, 0.060], rpy_deg: [-8.2, 0, 45]}
  wrist_b:
    mount: {parent: panda_link8, xyz: [-0.046, 0.046, 0.035], rpy_deg: [9.2, 0, 45]}
