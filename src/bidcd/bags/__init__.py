"""rosbag2 without ROS. See docs/formats.md."""
