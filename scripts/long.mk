# The benchmark and the builds of real software. They keep their inputs in the cache and resume.

REAL_PROGRAMS := lua sqlite zlib googlemock gdb clang self
REAL_BOOT := linux opensbi u-boot picolibc
REAL_BOOTSTRAP := musl busybox glibc rootfs gcc-libs
REAL_PACKAGES := packages cargo openssl python systemd grub ffmpeg

IN_LONG_ENV = JOBS=$(JOBS) XLD=$(abspath $(ENV_BUILD))/xld $(IN_ENV)

.PHONY: peers bench bench-docs real real-programs real-boot bootstrap real-packages

peers:
	@scripts/bench/install-peers

bench: env-build peers
	@$(IN_LONG_ENV) scripts/bench/bench.py --xld $(ENV_BUILD)/xld $(BENCH)

bench-docs: BENCH += --document docs/performance.md
bench-docs: bench

real-programs: CHECKS = $(REAL_PROGRAMS)
real-boot: CHECKS = $(REAL_BOOT)
bootstrap: CHECKS = $(REAL_BOOTSTRAP)
real-packages: CHECKS = $(REAL_PACKAGES)
real: CHECKS ?= $(REAL_PROGRAMS) $(REAL_BOOT) $(REAL_BOOTSTRAP) glibc-tests $(REAL_PACKAGES)

real real-programs real-boot bootstrap real-packages: env-build
	@$(IN_LONG_ENV) scripts/real/run $(CHECKS)
