PYTHON ?= python3
PYTHON_3_10 ?= python3.10
BIN := .venv/bin
# The servers, cameras, simulated controller and checkers that the tests run against.
DEBIAN := mosquitto openssl python3-gi gir1.2-gst-rtsp-server-1.0 \
	gcc libc6-dev gcc-avr avr-libc arduino-core-avr libsimavr-dev libelf-dev \
	gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-ugly gstreamer1.0-libav \
	gstreamer1.0-plugins-bad gir1.2-aravis-0.8 libgirepository1.0-dev libcairo2-dev pkg-config \
	python3-venv shellcheck systemd iproute2 chromium
# These run in real time, so the others must not be taking the cores.
LIVE := tests/faults tests/firmware/test_board.py tests/bridge tests/camera tests/cli/test_run.py tests/twin \
	tests/console tests/events/test_feed.py tests/deploy/test_files.py
MODELS := edge/pickline/models
PRETRAIN := $(BIN)/python -m pickline_train.pretraining
RUNS := runs
SOURCES = $(DATA) $(RUNS)/items
MATERIALS := brick concrete tile wood
# The steps, or the GFLOPs, and the options of each stage of `make models`.
UNPRUNED := 900
PRUNING := 1.85
DETECTOR := 23500 --rate 0.004
SEGMENTER := 1000
EMBEDDER := 5000
EXAMPLES := --pictures 20000
CLASSIFIER := --epochs 25
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint install debian jetpack models

demo: .venv/device
	$(BIN)/pickline demo

install: .venv/device

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal $(LIVE:%=--ignore=%); first=$$?; \
		$(BIN)/pytest -n 2 --dist worksteal $(LIVE) && exit $$first

# What JetPack 6 has: the device side must resolve for aarch64, and pass its tests, on Python 3.10 with numpy 1.26.
jetpack: | debian
	$(PYTHON_3_10) -m venv build/jetpack
	build/jetpack/bin/pip install -c deploy/constraints.txt -e . 'numpy==1.26.*' 'cuda-python==12.6.*' \
		'pygobject<3.51' hypothesis jsonschema onnx openpyxl playwright pytest pytest-xdist
	build/jetpack/bin/pip download --dest build/aarch64 --only-binary :all: -c deploy/constraints.txt \
		$(foreach glibc,2014 _2_17 _2_24 _2_26 _2_27 _2_28 _2_31 _2_34 _2_35,--platform manylinux$(glibc)_aarch64) \
		. 'numpy==1.26.*' 'cuda-python==12.6.*'
	build/jetpack/bin/pytest -n 2 --ignore tests/train --ignore tests/export --ignore tests/deploy/test_install.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuilds the shipped models. Run it again to resume.
models: .venv/dev
	$(if $(DATA),,$(error Give the folder that holds cyprus-belt, textures and trashnet, as in: make models DATA=data))
	$(PRETRAIN) cut-out $(SOURCES)
	$(PRETRAIN) detector $(SOURCES) $(RUNS)/unpruned $(UNPRUNED)
	[ -e $(RUNS)/pruned/weights.safetensors ] || $(PRETRAIN) prune $(SOURCES) $(RUNS)/pruned $(RUNS)/unpruned $(PRUNING)
	$(PRETRAIN) detector $(SOURCES) $(RUNS)/detector $(DETECTOR) --init $(RUNS)/pruned --seed 1
	$(PRETRAIN) segmenter $(SOURCES) $(RUNS)/segmenter $(SEGMENTER) $(RUNS)/detector
	$(PRETRAIN) embedder $(SOURCES) $(RUNS)/embedder-alone $(EMBEDDER)
	$(PRETRAIN) examples $(SOURCES) $(RUNS)/embedder $(RUNS)/embedder-alone $(MATERIALS) $(EXAMPLES)
	for name in detector segmenter embedder; do $(PRETRAIN) export $(SOURCES) $(MODELS) $(RUNS)/$$name $$name || exit; done
	$(BIN)/pickline train classifier $(DATA)/trashnet --out $(RUNS)/classifier --distil $(CLASSIFIER) \
		--credit 'MIT. TrashNet, by Gary Thung and Mindy Yang.'
	$(PRETRAIN) weights $(MODELS) $(RUNS)/classifier classifier
	$(BIN)/pickline export $(RUNS)/classifier --data $(DATA)/trashnet --out $(MODELS)/classifier.onnx
	$(BIN)/pickline export $(RUNS)/classifier --data $(DATA)/trashnet --target tensorrt --out $(MODELS)/tensorrt/classifier-fp16.onnx

debian:
	@[ "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(DEBIAN) 2>&1 | sort -u)" = installed ] || { \
		$(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends $(DEBIAN); }

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/device: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[openvino]'
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip debian
	$(BIN)/pip install -e '.[dev]'
	touch $@
