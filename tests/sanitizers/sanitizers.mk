# `make test-address` runs the tests under ASan and UBSan, and `make test-thread` those of the threaded parts under TSan.
# Each has a build of its own. A report fails the run, even one from a process whose status no test looks at.
THREADED_TESTS := large_inputs serve watching stream_jobs keys compaction upkeep s3 postgres change_capture cluster_work \
  event_sinks http_statements http_limits sql_protocol verify hudi_writes

build/address/build.ninja build/thread/build.ninja: build/%/build.ninja: $(BUILD_READY) | $(CONSOLE)
	$(CONFIGURE) -B $(@D) -DSANITIZE=$*

.PHONY: test-address test-thread
test-address test-thread: $(CLIENTS) $(HUDI) $(KAFKA) $(KINESALITE) $(FAKESNOW) $(ZOOKEEPER)
# That test installs the ordinary build.
test-address: SYSTEM_TESTS ?= tests/system --ignore tests/system/test_install.py
test-thread: SYSTEM_TESTS ?= $(THREADED_TESTS:%=tests/system/test_%.py)
test-address test-thread: test-%: build/%/build.ninja $(TEST_READY) $(JARS)
	@$(WITH_BUILD_TOOLS) ninja -C build/$* -j $(JOBS) all unit_tests
	rm -rf build/$*/reports && mkdir build/$*/reports
	@status=0; \
	$(BUILD_ENV)/bin/ctest --test-dir build/$* --parallel $(JOBS) --output-on-failure --no-tests=error || status=1; \
	FRESHET_PROGRAM=$(CURDIR)/build/$*/freshet $(PYTHON) -m pytest -q --numprocesses $(JOBS) \
	  -m 'not interop and not measures_memory' $(SYSTEM_TESTS) $(PYTEST_FLAGS) || status=1; \
	if grep -rH . build/$*/reports; then status=1; fi; \
	exit $$status
