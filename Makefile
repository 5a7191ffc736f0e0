# The entry points for trying and developing flightrec. CMakeLists.txt builds what is installed.

PYTHON ?= python3
# .venv holds an installed flightrec. The other has only tools: tests run the checkout.
VENV ?= .venv-dev
BIN := $(VENV)/bin
DEVELOPMENT := $(VENV)/ready
# Without bytecode, each worker would parse every test and the whole reader again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n auto --dist loadfile
SYSTEM_PACKAGES := PYTHON='$(PYTHON)' bash .ci/system-packages
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check
SHIPPED := pyproject.toml CMakeLists.txt \
    $(shell find native py gdbext lldbext examples -name __pycache__ -prune -o -type f -print)

.PHONY: library demo quick test bench lint wheel system-packages clean help

library: ## Build the libraries into build/lib, and build/bin/flightrec, which runs the checkout
library: $(DEVELOPMENT)
	PYTHONPATH=py:tests $(BIN)/python -m support

demo: ## Install flightrec into .venv, crash an example and show its history from the core
demo: .venv/ready
	@$(SYSTEM_PACKAGES) demo
	.venv/bin/flightrec demo --keep build/demo

quick: ## Lint, and run the cheap tests: no debugger, one toolchain, few shell commands
quick: FILES := --changed
quick: lint system-packages $(DEVELOPMENT)
	$(PYTEST) -q -r fE --quick $(or $(ARGS),-m quick)

test: ## Run the tests; ARGS='-k dump' goes to pytest
test: system-packages $(DEVELOPMENT)
	$(PYTEST) $(ARGS)

bench: ## Measure speed beside the peers; ARGS goes to bench/run.py
bench: $(DEVELOPMENT)
	@$(SYSTEM_PACKAGES) bench
	$(BIN)/python bench/run.py $(ARGS)

lint: ## Run the linters and the type checker; FILES='a.c b.py' checks only those
lint: $(DEVELOPMENT)
	@$(SYSTEM_PACKAGES) lint
	PATH="$(abspath $(BIN)):$$PATH" bash .ci/lint $(FILES)

wheel: ## Build a manylinux_2_28 wheel into dist/, which installs without a compiler
wheel: $(VENV)/release-tools
	PATH="$(abspath $(BIN)):$$PATH" bash .ci/wheel

system-packages: ## Install the Debian or Ubuntu packages that the tests need
	@$(SYSTEM_PACKAGES) test

clean: ## Remove what was built, and the virtual environments
	rm -rf build dist .venv .venv-dev

help: ## List these targets
	@sed -n 's/^\([a-z-]*\): ## /\1\t/p' $(MAKEFILE_LIST) | expand -t 18

.venv/ready: $(SHIPPED)
	@$(SYSTEM_PACKAGES) build
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/python $(PIP_INSTALL) .
	@touch $@

# pip installs an extra's packages only along with the project, so it is given an empty build.
define install_extra
SKBUILD_WHEEL_CMAKE=false $(BIN)/python $(PIP_INSTALL) '.[$1]'
$(BIN)/python -m pip uninstall --quiet --yes flightrec
@touch $@
endef

$(DEVELOPMENT): pyproject.toml | $(BIN)/pip
	$(call install_extra,dev)

$(VENV)/release-tools: pyproject.toml | $(BIN)/pip
	$(call install_extra,release)

$(BIN)/pip:
	@$(SYSTEM_PACKAGES) build
	$(PYTHON) -m venv $(VENV)

include $(wildcard */rules.mk editors/*/rules.mk)
