# `make fuzz`: libFuzzer, with ASan and UBSan, on each reader of untrusted bytes.

FUZZ_SECONDS ?= 1200
FUZZ_BUILD := $(BUILD)/fuzz
# Clang 19 counts NULL + 0, the end of an empty vector, as an overflow. GCC's UBSan does not, and
# keeps that check in `make check SANITIZE=undefined`.
FUZZ_CFLAGS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-sanitize=pointer-overflow
FUZZ_CPPFLAGS := -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth -Wno-unused \
                 -DINSIDE_LINKER -include scripts/fuzz/contain.h

.PHONY: fuzz

fuzz: | $(FUZZ_BUILD)/seeds
	@scripts/env/install libclang-rt-19-dev
	@$(ENV_MAKE) BUILD=$(FUZZ_BUILD) CC=clang-19 CFLAGS='$(FUZZ_CFLAGS)' \
	  CPPFLAGS='$(FUZZ_CPPFLAGS)' $(FUZZ_BUILD)/fuzzer
	@JOBS=$(JOBS) $(IN_ENV) scripts/fuzz/run $(FUZZ_BUILD) $(FUZZ_SECONDS) $(TARGETS)

$(FUZZ_BUILD)/seeds:
	@echo "running the tests, whose files are the seeds"
	@$(MAKE) --no-print-directory check KEEP=$@

$(BUILD)/fuzzer: $(wildcard scripts/fuzz/*.[ch]) $(OBJECTS)
	$(CC) $(COMMON_FLAGS) $(CFLAGS) -fsanitize=fuzzer -fno-sanitize-coverage=trace-cmp -o $@ \
	  $(filter-out %.h,$^) $(LIBRARIES)
