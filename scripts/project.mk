# The targets around the build: demo, check, lint, install and packaging.

IN_ENV := scripts/env/run
JOBS ?= $(shell nproc)

# A binary built in the test environment may not run on the host, so it has its own directory.
ENV_BUILD := $(BUILD)/$(or $(SANITIZE),env)
ENV_CFLAGS := $(if $(SANITIZE),-O1 -g -fsanitize=$(SANITIZE) -fno-sanitize-recover=all,$(CFLAGS))

.PHONY: env-build demo check lint

env-build:
	@$(IN_ENV) env -u MAKEFLAGS make --no-print-directory -s -j$(JOBS) \
	  BUILD=$(ENV_BUILD) CFLAGS='$(ENV_CFLAGS)' all

demo: env-build
	@$(IN_ENV) scripts/demo $(ENV_BUILD)

check: env-build
	@XLD_BUILD=$(ENV_BUILD) JOBS=$(JOBS) $(IN_ENV) scripts/check $(TESTS)
