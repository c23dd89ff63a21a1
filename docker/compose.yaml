x-bidcd: &bidcd
  build: {context: .., dockerfile: docker/Dockerfile}
  image: bidcd
  init: true
  environment: [DISPLAY, DRIVER_WORKSPACE, RMW_IMPLEMENTATION, ROS_DOMAIN_ID]
  stop_signal: SIGINT
  stop_grace_period: 30s

# The nodes run as the owner of this folder, so Docker must not make it.
x-output: &output {type: bind, source: ../out, target: /data, bind: {create_host_path: false}}
x-display: &display /tmp/.X11-unix:/tmp/.X11-unix:ro
# The colcon workspace with the arm's description, under its own path so that its links hold.
x-driver: &driver ${DRIVER_WORKSPACE:-.}:${DRIVER_WORKSPACE:-/unused}:ro

services:
  # It has no network, so it cannot reach a real arm.
  sim:
    <<: *bidcd
    network_mode: none
    shm_size: 512m
    volumes: [*output, *display, *driver]

  # Expects out/cell.yaml. DDS needs the host's network and shared memory to reach the arm's driver.
  hardware:
    <<: *bidcd
    profiles: [hardware]
    command: ros2 launch bidcd collect.launch.py hardware:=true cell:=cell.yaml
    network_mode: host
    ipc: host
    # A camera gets new device nodes each time that it is reset, so fixed `devices` would not do.
    device_cgroup_rules: ["c 81:* rmw", "c 189:* rmw"]  # video4linux and USB
    volumes: [*output, *display, *driver, /dev:/dev]
