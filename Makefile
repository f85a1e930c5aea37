PYTHON ?= python3
BIN := .venv/bin
# The broker and the RTSP server that the tests run against.
DEBIAN := mosquitto openssl python3-gi gir1.2-gst-rtsp-server-1.0 \
	gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-ugly
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint install debian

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
