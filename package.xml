<?xml version="1.0"?>
<package format="3">
  <name>bidcd</name>
  <version>0.1.0</version>
  <description>Correct depth on shiny industrial parts, for ROS 2</description>
  <maintainer email="maintainers@bidcd.example">The bidcd maintainers</maintainer>
  <license>Apache-2.0</license>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
