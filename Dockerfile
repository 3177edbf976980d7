# ROS 2 Jazzy with this package. It has not been built or run yet: see docs/install.md.
FROM ros:jazzy-ros-base

WORKDIR /opt/neuro_perception
COPY package.xml src/neuro_perception/
RUN apt-get update \
    && rosdep update --rosdistro jazzy \
    && rosdep install --from-paths src --ignore-src --rosdistro jazzy -y \
    && apt-get install -y --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/*
# In an environment pip can shadow Ubuntu's packages, such as typing-extensions, which it cannot
# remove. Jazzy's message bindings are built against numpy 1.
RUN python3 -m venv --system-site-packages /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir "numpy<2" safetensors grpcio mcap rosbags

COPY . src/neuro_perception
RUN . /opt/ros/jazzy/setup.sh \
    && colcon build --cmake-args -DBUILD_TESTING=OFF -DPython3_EXECUTABLE=/opt/venv/bin/python \
    && rm -rf build log

WORKDIR /data
ENTRYPOINT ["/bin/bash", "-c", "source /opt/neuro_perception/install/setup.bash && exec \"$@\"", "--"]
CMD ["neuro-perception", "--help"]
