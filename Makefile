PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test test-slow models lint install install-gpu programs seed verifier boundaries

demo: $(INSTALLED)
	$(BIN)/seesay demo

test: models
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not slow"

# Ray, fuzzing, limits, killed and suspended processes, and training.
test-slow: models
	$(BIN)/pytest -m slow

models: $(INSTALLED)
	$(BIN)/seesay models prepare

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

install install-gpu: $(INSTALLED)

# What the tests of cameras, MQTT and HLS start. Older ffmpegs cannot read live HLS subtitles.
programs: $(INSTALLED)
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv/programs --channel conda-forge mediamtx mosquitto 'ffmpeg>=8'
	npm install --silent --prefix .venv/programs hls.js@1

# The files of numbers that ship in the wheel.
seed: $(INSTALLED)
	$(BIN)/python -m seesay_models.memory.seed

verifier: $(INSTALLED)
	$(BIN)/python -m benchmarks verifier $(DATA)

boundaries: $(INSTALLED)
	$(BIN)/seesay models train-boundaries --output models/seesay_models/boundaries/weights.safetensors \
		$(DATA)/falls/videos/* $(DATA)/fixed-camera/videos/asl-* $(DATA)/fixed-camera/videos/car-detection.mp4

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@
