x-bidcd: &bidcd
  build: {context: .., dockerfile: docker/Dockerfile}
  image: bidcd
  init: true
  environment: [DISPLAY, RMW_IMPLEMENTATION, ROS_DOMAIN_ID]
  stop_signal: SIGINT
  stop_grace_period: 30s

services:
  # It has no network, so it cannot reach a real arm.
  sim:
    <<: *bidcd
    network_mode: none
    shm_size: 512m
    volumes:
      - ../out:/data
      - /tmp/.X11-unix:/tmp/.X11-unix:ro

  # Expects out/cell.yaml. DDS needs the host's network and shared memory to reach the arm's driver.
  hardware:
    <<: *bidcd
    profiles: [hardware]
    command: ros2 launch bidcd collect.launch.py hardware:=true cell:=cell.yaml
    network_mode: host
    ipc: host
    # A camera gets new device nodes each time that it is reset, so fixed `devices` would not do.
    device_cgroup_rules: ["c 81:* rmw", "c 189:* rmw"]  # video4linux and USB
    volumes:
      - ../out:/data
      - /tmp/.X11-unix:/tmp/.X11-unix:ro
      - /dev:/dev
