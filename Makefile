# `make demo` and `make test` each do all the set-up that they need, into .venv.
PYTHON ?= python3
OUT ?= out
VENV := .venv
BIN := $(VENV)/bin
LIBRARY := neuro_perception/runtime/libneuro_perception_native.so
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
# Python compiles just what is used, and must keep it: the tests start hundreds of processes.
unexport PYTHONDONTWRITEBYTECODE

# A sourced distribution supplies ROS. Without one, community wheels do.
ifdef ROS_DISTRO
ROS := $(ROS_DISTRO)
VENV_OPTIONS := --system-site-packages
# Its message bindings are compiled against the system's major version of numpy.
ROS_REQUIREMENTS = "numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__[0])').*"
else
ROS := wheels
ROS_REQUIREMENTS := -r requirements/ros-wheels.txt
endif

.PHONY: demo test lint runners setup setup-test native build-tools test-tools

demo: setup
	$(BIN)/neuro-perception demo --out "$(OUT)"

# The runners compile while pip installs. A distribution's pytest plugins fail in a current pytest.
# Three workers keep two cores busy, as the node tests mostly wait.
test:
	@$(MAKE) --no-print-directory -j2 runners lint
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OMP_NUM_THREADS=1 \
	    $(BIN)/python -m pytest -p xdist.plugin -n 3 --dist loadfile --no-loadscope-reorder

lint: setup-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

runners: test-tools
	$(PYTHON) tests/native/runners.py

setup: $(VENV)/.base-installed native

setup-test: test-tools setup $(VENV)/.test-installed $(VENV)/.oldest-installed

native: $(LIBRARY)

test-tools: build-tools

build-tools test-tools:
	@PYTHON=$(PYTHON) scripts/system_packages.sh $(@:-tools=)

$(VENV)/.ros-$(ROS): | build-tools
	@if ls $(VENV)/.ros-* >/dev/null 2>&1; then \
	    echo "$(VENV) was made for another ROS: source that one, or remove $(VENV)." >&2; exit 1; fi
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)
	@touch $@

$(VENV)/.base-installed: $(VENV)/.ros-$(ROS) pyproject.toml setup.py requirements/ros-wheels.txt
	$(PIP_INSTALL) $(ROS_REQUIREMENTS) -e ".[bags,formats]"
ifndef ROS_DISTRO
	$(BIN)/python scripts/prepare_ros_wheels.py tf2_msgs event_camera_msgs
endif
	@touch $@

$(VENV)/.test-installed: $(VENV)/.base-installed requirements/test.txt scripts/prepare_ros_wheels.py | $(LIBRARY)
	$(PIP_INSTALL) $(ROS_REQUIREMENTS) -r requirements/test.txt -e ".[bags,formats,board,cluster,gateware,cuda,train,export,bench,test]"
ifndef ROS_DISTRO
	$(BIN)/python scripts/prepare_ros_wheels.py dvs_msgs livox_ros_driver2 vision_msgs
endif
	@touch $@

$(VENV)/.oldest-installed: $(VENV)/.test-installed scripts/prepare_oldest.py
	$(BIN)/python scripts/prepare_oldest.py $(VENV)/oldest
	@if [ -d $(VENV)/oldest ]; then touch $@; fi

# install replaces the file, where cp would rewrite it under a running process.
$(LIBRARY): $(shell find native -type f) | $(VENV)/.base-installed
	cmake -S native -B build/native -DCMAKE_BUILD_TYPE=Release
	cmake --build build/native --target neuro_perception_native -j$(shell nproc)
	install build/native/$(@F) $@
