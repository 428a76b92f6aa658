# `make campaign SEEDS=1-1000` runs those trials of the fault campaign and prints its figures. `SEEDS=17` replays one.
# With RESULTS=file the outcomes are kept there, and seeds that it already has are not run again.
.PHONY: campaign
campaign: SEEDS ?= 1-1000
campaign: build $(TEST_READY) $(JARS)
	@$(WITH_BUILD_TOOLS) ninja -C build -j $(JOBS) faults
	$(PYTHON) -m pytest -q --numprocesses $(JOBS) tests/campaign --seeds=$(SEEDS) \
	  $(if $(RESULTS),--results="$(RESULTS)") $(PYTEST_FLAGS)
