# The colcon build. pip uses setup.py, which builds the same library from native/.
cmake_minimum_required(VERSION 3.16)
project(neuro_perception)

# colcon sets no build type, which would leave the kernels unoptimised.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Before ament, whose settings are not meant for the kernels.
add_subdirectory(native)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
# Humble's message generator looks for a Python of its own, and may find another one.
set(PYTHON_EXECUTABLE ${Python3_EXECUTABLE} CACHE FILEPATH "The Python for the messages")
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/DepthStatus.msg msg/Gesture.msg msg/LocatedGesture.msg msg/MovingObject.msg
  msg/MovingObjects.msg
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)

# The line above has claimed the Python package of this name, so ours is laid over it.
ament_get_python_install_dir(python_dir)
install(DIRECTORY neuro_perception/ DESTINATION ${python_dir}/${PROJECT_NAME}
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE PATTERN "*.so" EXCLUDE)
install(TARGETS neuro_perception_native LIBRARY DESTINATION ${python_dir}/${PROJECT_NAME}/runtime)

# An executable that runs `main` of a module, under the Python that the messages were built for.
function(install_entry_point name module destination)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/entry_points/${name})
  configure_file(scripts/entry_point.py.in ${script} @ONLY)
  install(PROGRAMS ${script} DESTINATION ${destination})
endfunction()
foreach(node
    bag_player cpu_kernel depth_completion event_ingest event_pipeline fpga_offload gesture motion
    viewer)
  install_entry_point(${node} neuro_perception.nodes.${node} lib/${PROJECT_NAME})
endforeach()
install_entry_point(neuro-perception neuro_perception.cli.main bin)

install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

# `colcon test` tries the installed package. `make test` is the whole suite.
option(BUILD_TESTING "Register the test of the installed package" ON)
if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(installed tests/installed/test_installed.py
    WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} TIMEOUT 300 ENV PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
endif()

ament_export_dependencies(rosidl_default_runtime builtin_interfaces geometry_msgs std_msgs)
ament_package()
