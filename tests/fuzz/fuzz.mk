# libFuzzer targets for the parsers. docs/fuzzing.md describes them.
FUZZERS ?= $(patsubst tests/fuzz/targets/%.cc,%,$(wildcard tests/fuzz/targets/*.cc))
FUZZ_SECONDS ?= 300

FUZZ_BUILD := build/fuzz
FUZZ_INSTRUMENTS := -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all
FUZZ_ENV := $(DEPS)/fuzz
FUZZ_READY := $(FUZZ_ENV)/.ready-$(call checksum,env/fuzz.yml)

$(FUZZ_READY): | $(MICROMAMBA)
	$(MICROMAMBA) create --yes --quiet --prefix $(FUZZ_ENV) --file env/fuzz.yml
	touch $@

# What the targets reach. tests/fuzz/stand_ins takes the place of what would talk to a server or open a home.
FUZZED := $(wildcard $(patsubst %,src/%.cc, \
  $(addprefix base/,durable formatters ids text time) \
  storage/memory_reader iceberg/key_columns iceberg/partition \
  $(addprefix formats/,arrow_schema buffered_stream field projection reader record_batcher text_reader text_window \
    arrow_file arrow_tape transcoding typed_values avro/* compression/* csv/* json/* lines/* schema/convert \
    parquet/column_assembler parquet/footer_check parquet/parquet_reader) \
  $(addprefix hudi/,avro_rows columns config log_block log_records log_scan ordering partition_path record_key schema* \
    slice_scan table timeline metadata/hfile) \
  $(addprefix sql/,*parser lexer location printer source token_reader) \
  $(addprefix engine/,dialect query_text result time_travel functions/time_pattern functions/time_zone lowering/*) \
  $(addprefix connectors/,databases/row_chunk databases/rows databases/value_text kinesis/aggregate postgres/pgoutput \
    postgres/values streams/message_chunk streams/schema_registry) \
  $(addprefix connectors/mysql/,binary_json charsets column_types event_* packed_values statements table_map) \
  $(addprefix server/,address digests result_budget revocations tokens) \
  $(addprefix server/postgres/,commands conversation gated_result messages parameters postgres_server results settings \
    canceller sign_in types workbench)))
FUZZ_SHARED := $(FUZZED) $(wildcard tests/fuzz/*.cc tests/fuzz/stand_ins/*.cc)

# Clang takes the standard library of the ordinary build, with which the other libraries were made.
FUZZ_CLANG := $(FUZZ_ENV)/bin/clang++ --no-default-config --target=x86_64-conda-linux-gnu --gcc-toolchain=$(BUILD_ENV) \
  --sysroot=$(BUILD_ENV)/x86_64-conda-linux-gnu/sysroot $(FUZZ_INSTRUMENTS)
# NDEBUG_SANITIZER keeps the layout that Abseil's tables have in its library.
FUZZ_COMPILE := $(FUZZ_CLANG) -std=c++23 -w -gline-tables-only -ffunction-sections \
  -D_GLIBCXX_ASSERTIONS -DNDEBUG_SANITIZER -DFRESHET_VERSION='"0"' -DSPDLOG_COMPILED_LIB -DSPDLOG_FMT_EXTERNAL \
  -I. -Isrc -isystem $(BUILD_ENV)/include
FUZZ_LIBRARIES := arrow arrow_compute parquet simdjson re2 snappy z zstd isal iconv utf8proc crypto icuuc icui18n duckdb \
  absl_crc32c absl_hash absl_raw_hash_set absl_raw_logging_internal absl_strings

FUZZ_HEADERS := $(FUZZ_BUILD)/precompiled.pch

$(FUZZ_HEADERS): cmake/precompiled.h $(BUILD_READY) $(FUZZ_READY)
	@mkdir -p $(@D)
	@$(FUZZ_COMPILE) -fpch-instantiate-templates -Xclang -fno-pch-timestamp -x c++-header $< -o $@

# Instrumenting templates takes most of the time, so the files of a folder are compiled as one.
.PHONY: fuzz-sources
$(FUZZ_BUILD)/%/all.cc: fuzz-sources
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(foreach file,$(FUZZ_SHARED),$(if $(filter $*/,$(dir $(file))),$(file))) >$@.new
	@cmp --silent $@.new $@ || cp $@.new $@

define fuzz_object
@echo clang $<
@mkdir -p $(@D)
@$(FUZZ_COMPILE) -include-pch $(FUZZ_HEADERS) -MMD -MP -c $< -o $@
endef

$(FUZZ_BUILD)/%/all.o: $(FUZZ_BUILD)/%/all.cc $(FUZZ_HEADERS)
	$(fuzz_object)

$(FUZZ_BUILD)/targets/%.o: tests/fuzz/targets/%.cc $(FUZZ_HEADERS)
	$(fuzz_object)

-include $(shell find $(FUZZ_BUILD) -name '*.d' 2>/dev/null)

$(FUZZ_BUILD)/shared.a: $(patsubst %,$(FUZZ_BUILD)/%all.o,$(sort $(dir $(FUZZ_SHARED))))
	@rm -f $@
	@$(FUZZ_ENV)/bin/llvm-ar rcs --thin $@ $^

# Dropping the functions that no target calls spares compiling all that they need.
$(FUZZ_BUILD)/bin/%: $(FUZZ_BUILD)/targets/%.o $(FUZZ_BUILD)/shared.a
	@mkdir -p $(@D)
	@$(FUZZ_CLANG) --ld-path=$(FUZZ_ENV)/bin/ld $^ -o $@ -Wl,--gc-sections,-z,start-stop-gc,--as-needed \
	  -Wl,-rpath,$(BUILD_ENV)/lib -L$(BUILD_ENV)/lib $(FUZZ_LIBRARIES:%=-l%)

# It stops at the first finding, and keeps that input in build/fuzz/findings. Corpora grow from run to run.
.PHONY: fuzz
fuzz: $(FUZZERS:%=build/fuzz/bin/%) $(TEST_READY)
	@PYTHONPATH=tests/fuzz $(TEST_ENV)/bin/python -m seeds build/fuzz/seeds $(DATA)
	@export ASAN_SYMBOLIZER_PATH=$(FUZZ_ENV)/bin/llvm-symbolizer UBSAN_OPTIONS=print_stacktrace=1 \
	  ASAN_OPTIONS=handle_abort=1:quarantine_size_mb=32:malloc_context_size=4; \
	cd build/fuzz; mkdir -p findings logs $(FUZZERS:%=corpus/%); \
	for name in $(FUZZERS); do \
	  bin/$$name corpus/$$name seeds/$$name -dict=seeds/$$name.dict -artifact_prefix=findings/$$name- \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -len_control=20 -timeout=60 -rss_limit_mb=2048 -entropic_scale_per_exec_time=1 \
	    2>logs/$$name.log || \
	    { grep -av '^#[0-9]' logs/$$name.log | tail -n 60; exit 1; }; \
	  awk -v name=$$name '$$2 == "DONE" { edges = $$4 } \
	    /^Done / { printf "%-10s %4d seconds %10d executions %6d edges\n", name, $$5, $$2, edges }' logs/$$name.log; \
	done

# Which lines of src/ the inputs of the last runs reach.
.PHONY: fuzz-coverage
fuzz-coverage: PROGRAMS = $(FUZZERS:%=build/fuzz-coverage/bin/%)
fuzz-coverage:
	@$(MAKE) --no-print-directory $(PROGRAMS) FUZZ_BUILD=build/fuzz-coverage \
	  FUZZ_INSTRUMENTS='-fsanitize=fuzzer -fprofile-instr-generate -fcoverage-mapping'
	@for name in $(FUZZERS); do \
	  LLVM_PROFILE_FILE=build/fuzz-coverage/$$name.profraw build/fuzz-coverage/bin/$$name -runs=0 \
	    build/fuzz/{corpus,seeds}/$$name 2>build/fuzz-coverage/$$name.log; \
	done
	@$(FUZZ_ENV)/bin/llvm-profdata merge $(FUZZERS:%=build/fuzz-coverage/%.profraw) -o build/fuzz-coverage/profile
	@$(FUZZ_ENV)/bin/llvm-cov show $(PROGRAMS:%=--object %) --instr-profile build/fuzz-coverage/profile \
	  --show-instantiations=false --output-dir build/fuzz-coverage/report --sources src
	@echo "build/fuzz-coverage/report/index.txt sums up each file."

.PRECIOUS: $(addprefix $(FUZZ_BUILD)/,%/all.cc %/all.o targets/%.o)
