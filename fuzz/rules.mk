.PHONY: fuzz

fuzz: ## Fuzz every parser; ARGS='times.py --seconds 600' chooses
fuzz: system-packages $(DEVELOPMENT)
	PYTHONPATH=py:tests $(BIN)/python -m fuzz $(ARGS)
