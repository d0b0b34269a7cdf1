# Trying and testing xld: demo, check and lint. Each runs in the test environment.

IN_ENV := scripts/env/run
JOBS ?= $(shell nproc)

# A binary built in the test environment may not run on the host, so it has its own directory.
comma := ,
ENV_BUILD := $(BUILD)/$(or $(subst $(comma),-,$(SANITIZE)),env)
ENV_CFLAGS := $(if $(SANITIZE),-O1 -g1 -fsanitize=$(SANITIZE) -fno-sanitize-recover=all,$(CFLAGS))
ENV_MAKE = $(IN_ENV) env -u MAKEFLAGS make --no-print-directory -s -j$(JOBS) \
           BUILD=$(ENV_BUILD) CFLAGS='$(ENV_CFLAGS)'

.PHONY: env-build demo check check-slow lint lint-here

env-build:
	@echo "building $(ENV_BUILD)/xld"
	@$(ENV_MAKE) all

demo: env-build
	@$(IN_ENV) scripts/demo $(ENV_BUILD)

check: env-build
	@XLD_BUILD=$(ENV_BUILD) JOBS=$(JOBS) $(IN_ENV) scripts/check $(TESTS)

check-slow:
	@$(MAKE) --no-print-directory check TESTS='$(wildcard sysroot-tests/slow/*.bats)'

lint:
	@JOBS=$(JOBS) $(ENV_MAKE) lint-here

lint-here: $(GENERATED)
	@scripts/lint $(COMMON_FLAGS) -- $(FILES)
