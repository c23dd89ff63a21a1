"""ROS messages without ROS: topics, encoding, decoding and matching by stamp, for bags and nodes alike."""
