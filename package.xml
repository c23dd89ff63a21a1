<?xml version="1.0"?>
<package format="3">
  <name>bidcd</name>
  <version>0.7.0</version>
  <description>Correct depth on shiny industrial parts, for ROS 2</description>
  <maintainer email="maintainers@bidcd.example">The bidcd maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Python libraries come from pip, by setup.py: Ubuntu 24.04 lacks some, and its pydantic is too old. -->
  <exec_depend>python3-venv</exec_depend>

  <exec_depend>action_msgs</exec_depend>
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>control_msgs</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>interactive_markers</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>shape_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <exec_depend>realsense2_camera</exec_depend>
  <exec_depend>rosbag2_py</exec_depend>
  <exec_depend>rosbag2_storage_mcap</exec_depend>

  <exec_depend>moveit_msgs</exec_depend>
  <exec_depend>moveit_planners_ompl</exec_depend>
  <exec_depend>moveit_py</exec_depend>
  <exec_depend>moveit_simple_controller_manager</exec_depend>
  <exec_depend>xacro</exec_depend>

  <!-- The simulated Panda -->
  <exec_depend>controller_manager</exec_depend>
  <exec_depend>joint_state_broadcaster</exec_depend>
  <exec_depend>joint_trajectory_controller</exec_depend>
  <exec_depend>moveit_resources_panda_description</exec_depend>
  <exec_depend>moveit_resources_panda_moveit_config</exec_depend>
  <exec_depend>robot_state_publisher</exec_depend>

  <!-- The example of a grasp client -->
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>

  <test_depend>joint_state_publisher</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>rmw_cyclonedds_cpp</test_depend>
  <test_depend>ros2bag</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
