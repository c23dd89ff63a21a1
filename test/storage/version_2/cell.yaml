version: 2
base_frame: panda_link0
workspace:
  x:
  - 0.3
  - 0.7
  y:
  - -0.2
  - 0.2
  z:
  - -0.02
  - 0.15
robot:
  group: panda_arm
  flange: panda_link8
  controller: panda_arm_controller
  srdf: package://moveit_resources_panda_moveit_config/config/panda.srdf
  urdf: package://moveit_resources_panda_description/urdf/panda.urdf
  joints:
    panda_joint1:
    - -2.8973
    - 2.8973
    panda_joint2:
    - -1.7628
    - 1.7628
    panda_joint3:
    - -2.8973
    - 2.8973
    panda_joint4:
    - -3.0718
    - -0.0698
    panda_joint5:
    - -2.8973
    - 2.8973
    panda_joint6:
    - -0.0175
    - 3.7525
    panda_joint7:
    - -2.8973
    - 2.8973
  park:
  - 0.0
  - -0.5
  - 0.0
  - -2.2
  - 0.0
  - 1.9
  - 0.785
  bracket:
    x:
    - -0.06
    - 0.06
    y:
    - -0.06
    - 0.06
    z:
    - 0.0
    - 0.04
cameras:
  wrist_a:
    mount:
      parent: panda_link8
      xyz:
      - 0.039
      - -0.039
      - 0.06
      rpy_deg:
      - -8.2
      - 0.0
      - 45.0
    serial: '012345678901'
    calibrated: true
    depth_correction:
      scale: 0.991
      offset: 0.012
      tilt:
      - 0.031
      - -0.008
      curvature:
      - 0.01
      - 0.0
      - -0.004
  wrist_b:
    mount:
      parent: panda_link8
      xyz:
      - -0.046
      - 0.046
      - 0.035
      rpy_deg:
      - 9.2
      - 0.0
      - 45.0
