# Any Python 3 with pip or venv will do: it installs uv, which finds or downloads Python 3.14.
PYTHON ?= python3
PYTEST_ARGS ?= -n 2 --dist loadfile
UV := .tools/bin/uv
BIN := .venv/bin
PYTHON_VERSION := $(shell cat .python-version)
VENV := .venv/.python-$(PYTHON_VERSION)
INSTALL = $(UV) pip install --quiet --python .venv --only-binary :all: --compile-bytecode \
	--constraints constraints.txt --build-constraints constraints.txt
INSTALL_UV = pip install --quiet --disable-pip-version-check --only-binary :all: \
	--constraint "$(CURDIR)/constraints.txt" uv

.PHONY: demo install test lint upgrade pins

demo: .venv/.core
	$(BIN)/emocue predict examples/call.txt

# make install EXTRAS=media,serve
install: | $(VENV)
	$(INSTALL) --editable ".[$(EXTRAS)]"

test: .venv/.dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest $(PYTEST_ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pin the latest release of every library, and test with it.
upgrade: pins
	$(MAKE) lint test

pins: | $(UV)
	$(UV) pip compile pyproject.toml --quiet --all-extras --group tools --universal --upgrade \
		--python-version $(PYTHON_VERSION) --no-header --no-annotate -o constraints.txt

# Run from /, where a version manager does not apply this project's .python-version.
$(UV):
	cd / && if $(PYTHON) -m pip --version >/dev/null 2>&1; \
	then $(PYTHON) -m $(INSTALL_UV) --target "$(CURDIR)/.tools"; \
	else $(PYTHON) -m venv "$(CURDIR)/.tools" && "$(CURDIR)/.tools/bin/python" -m $(INSTALL_UV); fi

# An environment of another Python version is replaced.
$(VENV): | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv
	touch $@

.venv/.core: pyproject.toml constraints.txt | $(VENV)
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(VENV)
	$(INSTALL) --editable ".[dev]"
	touch $@ .venv/.core
