# ROS 2 Jazzy with this package. It has not been built or run yet: see docs/install.md.
FROM ros:jazzy-ros-base

WORKDIR /opt/neuro_perception
COPY package.xml src/neuro_perception/
RUN apt-get update \
    && rosdep update --rosdistro jazzy \
    && rosdep install --from-paths src --ignore-src --rosdistro jazzy -y \
    && apt-get install -y --no-install-recommends python3-pip \
    && rm -rf /var/lib/apt/lists/*
# Jazzy's message bindings are built against numpy 1.
RUN pip install --no-cache-dir --break-system-packages "numpy<2" safetensors grpcio mcap rosbags

COPY . src/neuro_perception
RUN . /opt/ros/jazzy/setup.sh && colcon build --cmake-args -DBUILD_TESTING=OFF && rm -rf build log

WORKDIR /data
ENTRYPOINT ["/bin/bash", "-c", "source /opt/neuro_perception/install/setup.bash && exec \"$@\"", "--"]
CMD ["neuro-perception", "--help"]
