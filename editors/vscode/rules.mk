EXTENSION := editors/vscode
NODE_MODULES := $(EXTENSION)/node_modules/.package-lock.json
# The editor, and a GDB that is new enough to be a debug adapter, come from conda-forge.
EDITOR_PREFIX ?= build/editor
CONDA ?= $(firstword $(shell command -v micromamba || command -v mamba || command -v conda) micromamba)

.PHONY: vscode vscode-check vscode-test

vscode: ## Package the VS Code extension as editors/vscode/flightrec.vsix
vscode: $(NODE_MODULES)
	cd $(EXTENSION) && npm run --silent package

vscode-check: ## Lint, type-check and unit-test the extension
vscode-check: $(NODE_MODULES)
	cd $(EXTENSION) && npm run --silent lint && npm test --silent

vscode-test: ## Test the packaged extension in code-server and Chromium
vscode-test: vscode .venv/ready $(EDITOR_PREFIX)/bin/code-server
	@$(SYSTEM_PACKAGES) debuggers browser
	cd $(EXTENSION) && PATH="$(abspath .venv/bin):$$PATH" \
	    CODE_SERVER="$(abspath $(EDITOR_PREFIX))/bin/code-server" \
	    GDB_DAP="$(abspath $(EDITOR_PREFIX))/bin/gdb" npm run --silent test:editor

$(NODE_MODULES): $(EXTENSION)/package-lock.json
	@$(SYSTEM_PACKAGES) node
	cd $(EXTENSION) && npm ci --ignore-scripts --no-audit --no-fund

$(EDITOR_PREFIX)/bin/code-server:
	@command -v $(CONDA) >/dev/null || \
	    { echo "This test needs conda-forge: install micromamba, mamba or conda" >&2; exit 1; }
	$(CONDA) create --yes --quiet --prefix "$(abspath $(EDITOR_PREFIX))" --channel conda-forge \
	    code-server 'gdb>=15'
