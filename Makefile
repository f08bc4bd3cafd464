PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint stubs wheels accuracy calibration speed cameras chaos

demo: .venv/.test
	@$(BIN)/python -m tools.demo

test: .venv/.test
	$(BIN)/pytest

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint proto
	$(BIN)/buf format --diff --exit-code proto
	PATH="$(CURDIR)/$(BIN):$$PATH" proto/generate --check

stubs: .venv/.lint
	PATH="$(CURDIR)/$(BIN):$$PATH" proto/generate

accuracy: .venv/.test .venv/rivals
	$(BIN)/python -m benchmarks.accuracy .venv/rivals/bin/python

calibration: .venv/.test
	$(BIN)/python -m benchmarks.calibration

speed: .venv/.test .venv/rivals
	$(BIN)/python -m benchmarks.speed .venv/rivals/bin/python

chaos: .venv/.test
	$(BIN)/python -m benchmarks.chaos

cameras: .venv/.test .venv/mediamtx
	$(BIN)/python -m benchmarks.cameras

# The thin client must install on a 64-bit Raspberry Pi with no compiler.
wheels: .venv/.lint
	$(BIN)/uv pip compile --quiet pyproject.toml --python-version 3.11 --python-platform aarch64-manylinux_2_36 --only-binary :all: --no-header --no-annotate

# A real RTSP server and a gRPC client that is not ours, for the tests.
.venv/mediamtx: | $(BIN)/python
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge mediamtx grpcurl

# The rivals: face_recognition, with the BLAS that its PyPI build lacks, and OpenCV, whose contrib package has LBPH.
.venv/rivals: | $(BIN)/python
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge face_recognition pip 'setuptools<80'
	$@/bin/python -m pip install --quiet opencv-contrib-python-headless

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "FaceQuorum needs Python 3.11 or newer: set PYTHON.")'
	$(PYTHON) -m venv .venv

# One stamp for each extra.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
