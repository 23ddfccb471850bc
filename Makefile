PYTHON ?= python3
BIN := .venv/bin
BASE := .venv/.base
RUNNABLE := .venv/.runnable
INSTALLED := .venv/.installed
# Set it to 1 for a CUDA build of torch, or to nothing for a CPU build.
GPU ?= $(shell nvidia-smi --list-gpus 2>/dev/null | grep -q ^GPU && echo 1)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
CPU_TORCH := $(shell grep -o '^torch==[0-9.]*' constraints.txt)+cpu
PIP := $(BIN)/pip install --no-compile --no-deps
UV := $(BIN)/uv pip install --python .venv
# Only what is imported is compiled, and only once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick test-slow models lint install install-gpu programs lock seed verifier boundaries

demo: $(RUNNABLE)
	$(BIN)/seesay demo

test: models
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not slow"

# With real models, a stream through the service, a clip and speech. Then tests that need little or none of them.
test-quick: models
	$(BIN)/pytest \
		tests/service/test_api.py::test_a_real_video_is_captioned_while_it_plays \
		tests/service/test_api.py::test_history_holds_the_final_captions \
		tests/models/test_footage.py::test_a_man_in_a_car_is_told_as_that \
		tests/models/test_speech.py::test_a_gap_in_the_sound_ends_the_utterance_and_later_words_keep_their_time \
		$(patsubst %,tests/models/test_%.py,captioner clip_events description from_* phrases render scene) \
		$(patsubst %,tests/service/test_%.py,alerts cues feed history speech_cues uploads watch) \
		tests/client/test_video.py tests/test_docs.py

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
install-gpu: GPU = 1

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

# Keeps the versions that are pinned. `make lock UPGRADE=--upgrade` takes the newest.
lock: $(BASE)
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate \
		--custom-compile-command 'make lock' --output-file constraints.txt --quiet $(UPGRADE)

# PyPI's torch brings 4 GB of NVIDIA's libraries. A CPU build is looked for in pip's own sources, then in PyTorch's.
$(BASE):
	$(PYTHON) -m venv .venv
	$(PIP) uv
	@[ -n "$(GPU)" ] || [ -d .venv/lib/python*/site-packages/torch ] \
		|| $(PIP) $(CPU_TORCH) 2>/dev/null \
		|| $(PIP) --retries 1 --index-url $(TORCH_INDEX) $(CPU_TORCH) \
		|| echo "No CPU build of torch is within reach, so PyPI's larger one is installed."
	touch $@

$(RUNNABLE): pyproject.toml | $(BASE)
	$(UV) --editable '.$(if $(GPU),[gpu])'
	touch $@

$(INSTALLED): $(RUNNABLE)
	$(UV) --editable '.[dev]'
	touch $@
