PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= requirements-lock.txt

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint $(CONSTRAINTS)
PYTEST_ON_TWO_CORES := OMP_WAIT_POLICY=PASSIVE OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# `setup` leaves Python to compile what is imported, and that must then be kept. Containers often forbid it.
unexport PYTHONDONTWRITEBYTECODE

# Installs Debian packages as root; anyone else is shown the command. The lock lets `make --jobs` take turns.
apt = if [ "$$(id -u)" = 0 ]; then flock Makefile sh -c 'apt-get update -qq && apt-get install -y -qq $(1)'; \
	else echo "Please run: sudo apt-get install $(1)" >&2; exit 1; fi

.PHONY: demo setup browser test test-ros lint test-numpy1 lock bench weights shape-weights gan-weights

demo: $(VENV)/.runtime
	$(BIN)/bidcd demo -o out/demo

setup: $(VENV)/.development

# For the tests of the review page.
browser:
	@command -v chromium-headless-shell || command -v chromium || command -v google-chrome \
		|| $(call apt,--no-install-recommends chromium-headless-shell)

# The tests of ROS mostly wait, so they run beside the linters.
test: setup
ifdef TESTS
	$(MAKE) lint
	$(BIN)/pytest $(TESTS)
else
	$(MAKE) --jobs 2 --output-sync lint test-ros
	$(PYTEST_ON_TWO_CORES) --ignore test/ros
endif

test-ros: setup
	$(PYTEST_ON_TWO_CORES) test/ros || [ $$? = 5 ]  # 5: there is no rclpy

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests with the NumPy that ROS 2 Jazzy ships.
test-numpy1:
	$(MAKE) setup VENV=.venv-numpy1 CONSTRAINTS=requirements-numpy1.txt
	.venv-numpy1/bin/pytest $(TESTS)

# Every figure in the docs that needs no full ROS 2. It takes hours. BENCH=gan picks a part.
bench: setup
	@test -x /usr/bin/time || $(call apt,time)
	PATH="$(abspath $(BIN)):$$PATH" bench/all.sh out/bench $(BENCH)

# Trains the shipped completion models again from nothing, and puts them in the package.
weights: setup
	$(BIN)/bidcd train scenes -o out/weights/varied --scenes 500
	$(BIN)/bidcd train scenes -o out/weights/industrial --scenes 200 --seed 1000 --bench-share 0
	$(BIN)/bidcd train completion out/weights/varied -o out/weights/nlspn --model nlspn --from-scratch \
		--steps 13500 --batch-size 5 --crop 128 128 --save-every 2000
	$(BIN)/bidcd train completion out/weights/varied out/weights/industrial -o out/weights/nlspn-fast --from-scratch \
		--steps 28500 --batch-size 8 --crop 112 128 --save-every 2000
	$(BIN)/python tools/ship_weights.py out/weights/nlspn
	$(BIN)/python tools/ship_weights.py out/weights/nlspn-fast out/weights/varied

# The same for ground truth's shape network.
shape-weights: setup
	$(BIN)/python tools/shape_training out/shape_training

# The same for the GAN, which learns from the simulated D415.
gan-weights: SIMULATE = $(BIN)/bidcd simulate -o out/gan_weights/scenes --format folder --views 1 --depth-error 0
gan-weights: setup
	$(SIMULATE) --scenes 48
	$(SIMULATE) --scenes 30 --seed 164 --layout bin
	$(BIN)/bidcd train gan --real out/gan_weights/scenes -o out/gan_weights/run
	cp out/gan_weights/run/model.* src/bidcd/adaptation/weights

lock: setup
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet setup.py --all-extras --no-header --no-annotate --output-file requirements-lock.txt

$(VENV)/.runtime: setup.py requirements-serving.txt $(CONSTRAINTS)
	@$(PYTHON) -c "import sys; sys.exit(0 if sys.version_info >= (3, 11) else 'bidcd needs Python 3.11 or 3.12: set PYTHON.')"
	@$(PYTHON) -c "import ensurepip" 2>/dev/null || $(call apt,python3-venv)
	$(PYTHON) -m venv $(VENV)
	touch $(VENV)/COLCON_IGNORE
	$(INSTALL) --editable .
	touch $@

$(VENV)/.development: $(VENV)/.runtime requirements-ros.txt tools/setup_ros_wheels.py
	$(INSTALL) --no-compile --editable ".[cluster,dev,train]"  # most of torch is never imported
	@$(BIN)/python -c "import open3d" 2>/dev/null || $(call apt,libusb-1.0-0 libgl1 libegl1 libgomp1)
# The rclpy wheels exist only for x86-64, and must not be mixed with a sourced ROS.
ifeq ($(shell uname -m)$(ROS_DISTRO),x86_64)
	@{ command -v cmake && command -v g++; } >/dev/null || $(call apt,cmake g++ python3-dev)
	$(BIN)/python tools/setup_ros_wheels.py
endif
	touch $@
