# Under emulation these take too long for `make test`.
ARCHITECTURES ?= aarch64 i686 s390x
LIBRARY_TESTS := $(addprefix tests/native/, base/test_generic_rings.py store slow_path self_dump/test_tails.py \
    print/test_dumps_and_traces.py print/test_braces.py logging channels control/test_signals.py \
    control/test_incidents.py compat)

SEEDS ?= 1 2 3 4 5

.PHONY: test-foreign test-shuffled

test-shuffled: ## Run the tests in a random order for each of SEEDS, with two workers a processor
test-shuffled: system-packages $(DEVELOPMENT)
	for seed in $(SEEDS); do \
	    $(PYTEST) -q -n $$(($$(nproc) * 2)) --random-order-seed=$$seed $(ARGS) || exit; \
	done

test-foreign: ## Run the C library's tests under qemu; ARCHITECTURES=s390x chooses among three
test-foreign: system-packages $(DEVELOPMENT)
	status=0; for arch in $(ARCHITECTURES); do \
	    $(BIN)/python -m pytest -n auto --arch $$arch $(LIBRARY_TESTS) $(ARGS) || status=1; \
	done; exit $$status
