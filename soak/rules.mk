.PHONY: soak platforms

soak: ## Torture the recorder at length; ARGS='storm --share 0.1' chooses
soak: system-packages $(DEVELOPMENT)
	PYTHONPATH=py:tests $(BIN)/python -m soak $(ARGS)

platforms: ## Test with conda-forge's newest GDB and LLDB, on Python 3.9, and without root
platforms: system-packages $(DEVELOPMENT)
	PYTHONPATH=py:tests $(BIN)/python -m soak newest-debuggers oldest-python not-root
