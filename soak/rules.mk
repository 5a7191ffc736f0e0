PLATFORMS := oldest-glibc newest-glibc musl wheel debian-12 debian-13 default-lldb \
    lldb-14 lldb-15 lldb-16 old-gdb newest-debuggers oldest-python not-root

RACES := $(basename $(notdir $(wildcard tests/programs/races/*)))

.PHONY: races soak platforms

soak: ## Torture the recorder at length; ARGS='storm --share 0.1' chooses
soak: system-packages $(DEVELOPMENT)
	PYTHONPATH=py:tests $(BIN)/python -m soak $(ARGS)

platforms: ## Install and test on other systems and debuggers; ARGS='musl wheel' chooses
platforms: system-packages $(DEVELOPMENT)
	@$(SYSTEM_PACKAGES) platforms
	PYTHONPATH=py:tests $(BIN)/python -m soak $(or $(ARGS),$(PLATFORMS))

races: ## Hunt and replay each bug of tests/programs/races; ARGS='lock_order --share 0.1' chooses
races: system-packages $(DEVELOPMENT)
	PYTHONPATH=py:tests $(BIN)/python -m soak $(if $(filter $(RACES),$(ARGS)),,$(RACES)) $(ARGS)
