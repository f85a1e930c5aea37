PYTHON ?= python3
BIN := .venv/bin
# The broker, the RTSP server and the simulated controller that the tests run against.
DEBIAN := mosquitto openssl python3-gi gir1.2-gst-rtsp-server-1.0 \
	gcc libc6-dev gcc-avr avr-libc arduino-core-avr libsimavr-dev libelf-dev \
	gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-ugly
MODELS := edge/pickline/models
CREDIT := CC BY 4.0. Photos: Demetriou, Mavromatidis, Mwombeki, Papadopoulos, Petrou and Nicolaides, \
	doi:10.17632/24d45pf8wm. Polygons: Roboflow Universe cd-waste-management/c-d-management v3. \
	Changed: aspect restored, doubled polygons dropped, names made singular.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint install debian models

demo: .venv/device
	$(BIN)/pickline demo

install: .venv/device

test: lint debian
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuilds the shipped models. Run it again to resume.
models: .venv/dev
	$(if $(DATA),,$(error Give the photos, as in: make models DATA=path/to/cyprus-belt))
	$(BIN)/pickline train detector $(DATA) --photo-mm-per-px 1 --credit '$(CREDIT)'
	$(BIN)/pickline prune runs/detector --data $(DATA) --gflops 2 --clean-labels
	$(BIN)/pickline train segmenter $(DATA) --init runs/pruned --clean-labels
	$(BIN)/pickline export runs/pruned --data $(DATA) --out $(MODELS)/detector.onnx
	$(BIN)/pickline export runs/segmenter --data $(DATA) --out $(MODELS)/segmenter.onnx
	cp runs/pruned/weights.safetensors $(MODELS)/detector.safetensors
	cp runs/segmenter/weights.safetensors $(MODELS)/segmenter.safetensors

debian:
	@[ "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(DEBIAN) 2>&1 | sort -u)" = installed ] || { \
		$(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends $(DEBIAN); }

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/device: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[openvino]'
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch $@
