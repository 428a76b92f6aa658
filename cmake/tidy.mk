# `make tidy` runs clang-tidy on each folder in which a source file changed, or on all of them when a header did.
#
# Parsing the libraries' headers takes most of its time, so the files of a folder are checked as one. It follows that
# two files in a folder cannot use the same name for different things, even in anonymous namespaces.
SOURCES := $(shell find src tests bench -name '*.cc')
HEADERS := $(shell find src tests cmake -name '*.h')

TIDY_FLAGS := -std=c++23 -w -DNDEBUG -DFRESHET_VERSION='"0"' -DSPDLOG_COMPILED_LIB -DSPDLOG_FMT_EXTERNAL \
  --embed-dir=build/web -include cmake/precompiled.h -I$(CURDIR)/src -I$(CURDIR)/tests/unit -isystem $(BUILD_ENV)/include --no-default-config \
  --target=x86_64-conda-linux-gnu --gcc-toolchain=$(BUILD_ENV) --sysroot=$(BUILD_ENV)/x86_64-conda-linux-gnu/sysroot

.PHONY: tidy
tidy: $(patsubst %,build/tidy/%passed,$(sort $(dir $(SOURCES))))

build/tidy/src/server/console/passed: | $(CONSOLE)

.SECONDEXPANSION:
build/tidy/%/passed: $$(sort $$(wildcard $$*/*.cc)) $(HEADERS) .clang-tidy cmake/tidy.mk $(BUILD_READY) $(TEST_READY)
	@echo clang-tidy $*
	@mkdir -p $(@D)
	@printf '#include "%s"  // NOLINT\n' $(abspath $(filter %.cc,$^)) >$(@D)/all.cc
	@$(TEST_ENV)/bin/clang-tidy --quiet $(@D)/all.cc -- $(TIDY_FLAGS)
	@touch $@
