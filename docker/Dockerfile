FROM ros:jazzy-ros-base
SHELL ["/bin/bash", "-c"]
WORKDIR /ws

# Dependencies first, so that a change to the code does not install them again.
COPY package.xml src/bidcd/
RUN apt-get update \
    && apt-get install -y --no-install-recommends libegl1 libgl1 libgl1-mesa-dri \
        ros-jazzy-librealsense2 ros-jazzy-ur-description ros-jazzy-ur-moveit-config \
    && rosdep update --rosdistro jazzy \
    && rosdep install -y --from-paths src --ignore-src --rosdistro jazzy \
    && rm -rf /var/lib/apt/lists/*

COPY . src/bidcd/
RUN source /opt/ros/jazzy/setup.bash && src/bidcd/tools/build_workspace.sh hypothesis pypdfium2

COPY docker/entrypoint.sh /
WORKDIR /data
ENTRYPOINT ["/entrypoint.sh"]
CMD ["ros2", "launch", "bidcd", "collect.launch.py"]
