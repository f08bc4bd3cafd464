PYTHON ?= python3
BIN := .venv/bin
NEWEST_PYTHON := 3.14
LOCK := $(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate \
	--custom-compile-command 'make lock'

.PHONY: demo test lint stubs lock upgrade wheels accuracy calibration speed writers cameras liveness chaos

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
	cp requirements.lock .venv/requirements.lock && $(LOCK) --output-file .venv/requirements.lock
	@diff requirements.lock .venv/requirements.lock || { echo 'pyproject.toml has changed: run make lock.'; false; }

# Brings the lock file into line with pyproject.toml, and keeps every version that it can.
lock: $(BIN)/uv
	$(LOCK) --output-file requirements.lock

# Moves the lock file to the newest releases.
upgrade: $(BIN)/uv
	$(LOCK) --output-file requirements.lock --upgrade

stubs: .venv/.lint
	PATH="$(CURDIR)/$(BIN):$$PATH" proto/generate

accuracy: .venv/.test .venv/rivals
	$(BIN)/python -m benchmarks.accuracy .venv/rivals/bin/python

calibration: .venv/.test
	$(BIN)/python -m benchmarks.calibration

speed: .venv/.test .venv/rivals
	$(BIN)/python -m benchmarks.speed .venv/rivals/bin/python

writers: .venv/.test
	$(BIN)/python -m benchmarks.writers

liveness: .venv/.test
	$(BIN)/python -m benchmarks.liveness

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

# The newest Python that the dependencies allow, on which a test installs the wheel.
.venv/newest: | $(BIN)/python
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge python=$(NEWEST_PYTHON) 'python_abi=*=*_cp$(subst .,,$(NEWEST_PYTHON))'

# The rivals: face_recognition, with the BLAS that its PyPI build lacks, and OpenCV, whose contrib package has LBPH.
.venv/rivals: | $(BIN)/python
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge face_recognition pip 'setuptools<80'
	$@/bin/python -m pip install --quiet opencv-contrib-python-headless

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info[:2] <= tuple(map(int, "$(NEWEST_PYTHON)".split("."))) else "FaceQuorum needs Python 3.11 to $(NEWEST_PYTHON): set PYTHON.")'
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv

# Installs one extra at the locked versions. The empty file records that this was done.
.venv/.%: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[$*]'
	@touch $@
