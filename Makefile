# The ways to build, test and ship Freshet. Tools and libraries are installed under .deps, so nothing needs root.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build

# .deps may be a link, so that several checkouts share one set of tools.
DEPS := $(or $(realpath .deps),$(CURDIR)/.deps)
BUILD_ENV := $(DEPS)/build
TEST_ENV := $(DEPS)/test
JOBS ?= $(shell nproc)
# ON makes a first build quicker and later ones slower. It is read when build/ is created.
UNITY ?= OFF
PREFIX ?= $(HOME)/.local

export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
export CCACHE_PCH_EXTSUM := true
export AWS_EC2_METADATA_DISABLED := true
export SNOWFLAKE_DISABLE_PLATFORM_DETECTION := true
export RC_PARAMS := seed=1

include env/environments.mk
include env/jars.mk
include env/kafka.mk
include env/hudi.mk
include env/spark-kafka.mk
include env/zookeeper.mk
include env/kinesis.mk
include env/snowflake.mk
include env/dlt.mk
include env/clients.mk
include env/web.mk
include cmake/tidy.mk
include tests/campaign/campaign.mk
include tests/fuzz/fuzz.mk
include tests/sanitizers/sanitizers.mk

PYTHON := $(TEST_ENV)/bin/python
WITH_BUILD_TOOLS := PATH="$(BUILD_ENV)/bin:$$PATH"
CONFIGURE := $(WITH_BUILD_TOOLS) cmake -S . -G Ninja --log-level=WARNING -Wno-author -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_PREFIX_PATH=$(BUILD_ENV) -DCMAKE_LINKER_TYPE=MOLD -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
  -DCMAKE_UNITY_BUILD=$(UNITY) \
  -DCMAKE_C_COMPILER=$(BUILD_ENV)/bin/x86_64-conda-linux-gnu-gcc \
  -DCMAKE_CXX_COMPILER=$(BUILD_ENV)/bin/x86_64-conda-linux-gnu-g++

build/build.ninja: $(BUILD_READY)
	$(CONFIGURE) -B build

# `make build TARGETS=sql_test` builds one CMake target.
.PHONY: build
build: build/build.ninja
	@$(WITH_BUILD_TOOLS) ninja -C build -j $(JOBS) $(TARGETS)

.PHONY: demo
demo: build
	@home=$$(mktemp -d); trap 'rm -rf "$$home"' EXIT; build/freshet --home "$$home" run examples/orders.sql

# `make test PYTEST_FLAGS='-k s3'` narrows the system tests.
.PHONY: test
test: build/build.ninja $(TEST_READY) $(JARS)
	@$(WITH_BUILD_TOOLS) ninja -C build -j $(JOBS) all unit_tests
	$(BUILD_ENV)/bin/ctest --test-dir build --parallel $(JOBS) --output-on-failure --no-tests=error --timeout 600
	$(PYTHON) -m pytest -q --numprocesses $(JOBS) tests/system $(PYTEST_FLAGS)

# The tests beside Spark, with every Hudi bundle and table type, and longer races; and the benchmarks' slower checks.
.PHONY: interop
interop: build $(TEST_READY) $(HUDI)
	FRESHET_INTEROP=1 $(PYTHON) -m pytest -v -m '' tests/system/test_hudi_spark.py tests/system/test_cluster_spark.py \
	  tests/system/test_bench.py $(PYTEST_FLAGS)

.PHONY: test-limits
test-limits: build $(TEST_READY) $(KAFKA)
	$(PYTHON) -m pytest -q tests/limits $(PYTEST_FLAGS)

.PHONY: conformance
conformance: build $(TEST_READY)
	$(PYTHON) -m pytest -q --numprocesses $(JOBS) tests/conformance \
	  --data="$(or $(DATA),$(error Name the folder of public test files: make conformance DATA=dir))" $(PYTEST_FLAGS)

BENCH_READY := $(DEPS)/bench/.ready-$(call checksum,env/bench.yml)
$(BENCH_READY): | $(MICROMAMBA)
	$(MICROMAMBA) create --yes --quiet --prefix $(@D) --file env/bench.yml
	touch $@

# `make bench BENCHES=upsert BENCH_FLAGS='--repeats 1'` runs a part.
.PHONY: bench
bench: BENCHES ?= run shapes stages listing growth transform balance upsert upkeep s3 backlog idle live database snowflake audit hudi cluster coordinator clients
bench: build $(TEST_READY) $(BENCH_READY) $(JARS)
	@$(WITH_BUILD_TOOLS) ninja -C build stages
	$(foreach name,$(BENCHES),$(PYTHON) -m bench.$(name) $(BENCH_FLAGS) \
	  $(if $(filter s3,$(name)),--duckdb-python $(DEPS)/bench/bin/python) \
	  $(if $(and $(DATA),$(filter run transform s3,$(name))),--data "$(DATA)");)

.PHONY: tools
tools: build/build.ninja $(TEST_READY)

.PHONY: lint
lint: $(BUILD_READY) $(TEST_READY)
	@$(TEST_ENV)/bin/clang-format --dry-run --Werror $(SOURCES) $(HEADERS)
	$(TEST_ENV)/bin/ruff format --check -q .
	$(TEST_ENV)/bin/ruff check -q .
	$(TEST_ENV)/bin/mypy
	@$(MAKE) --no-print-directory --keep-going --jobs $(JOBS) --output-sync tidy

.PHONY: format
format: $(TEST_READY)
	@$(TEST_ENV)/bin/clang-format -i $(SOURCES) $(HEADERS)
	$(TEST_ENV)/bin/ruff format -q .

INSTALL := $(BUILD_ENV)/bin/cmake --install build --prefix

.PHONY: install
install: build
	$(INSTALL) "$(PREFIX)"

.PHONY: package
package: NAME = freshet-$(shell sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' build/CMakeCache.txt)-linux-x86_64
package: build
	rm -rf build/package
	$(INSTALL) build/package/$(NAME)
	mkdir -p dist
	tar --create --gzip --file dist/$(NAME).tar.gz --directory build/package --sort=name --owner=0 --group=0 $(NAME)
