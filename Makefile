# Builds build/xld and the links to it in build/bin. Needs no network and installs nothing.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
CC_FOR_BUILD ?= cc
CFLAGS_FOR_BUILD ?= -O1

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef \
            -Wwrite-strings -Wformat=2 -Wno-format-nonliteral
COMMON_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DXLD_VERSION='"$(VERSION)"' \
                -fno-strict-aliasing -Itoolchain -I$(BUILD)/gen $(WARNINGS)

# Static copies of the libraries spare every link the time to load them.
ifeq ($(MINIMAL),1)
COMMON_FLAGS += -DXLD_MINIMAL
else ifeq ($(DEFLATE),zlib)
COMMON_FLAGS += -DXLD_ZLIB
LIBRARIES ?= -Wl,-Bstatic -lzstd -lz -liberty -Wl,-Bdynamic
else
LIBRARIES ?= -Wl,-Bstatic -lzstd -ldeflate -liberty -Wl,-Bdynamic
endif

TABLES := $(wildcard arch/*/relocs*.tbl)
GENERATED := $(TABLES:arch/%.tbl=$(BUILD)/gen/%.h) $(BUILD)/gen/report_page.inc
GENERATOR_SOURCES := $(wildcard toolchain/gen/*.c)
SOURCES := $(filter-out $(GENERATOR_SOURCES),$(wildcard toolchain/*/*.c arch/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)

TRIPLES := $(addsuffix -linux-gnu,x86_64 aarch64 riscv64 loongarch64)
LINK_NAMES := ld ld.bfd ld.xld $(TRIPLES:=-ld) $(TRIPLES:=-ld.bfd)

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY: $(GENERATED)

all: $(BUILD)/xld $(LINK_NAMES:%=$(BUILD)/bin/%)

$(BUILD)/xld: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(LIBRARIES) -ldl

$(BUILD)/bin/%:
	@mkdir -p $(@D)
	@ln -sf ../xld $@

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# One run writes the names (.h), the loops (.inc) and the range tests (.tsv) of a table.
$(BUILD)/gen/%.h: arch/%.tbl $(wildcard arch/*/*.tbl) $(BUILD)/tablegen
	@mkdir -p $(@D)
	$(BUILD)/tablegen $< $(basename $@)

$(BUILD)/gen/report_page.inc: toolchain/write/report_page.html
	@mkdir -p $(@D)
	sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $< >$@

$(BUILD)/tablegen: $(GENERATOR_SOURCES) $(wildcard toolchain/gen/*.h)
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) $(COMMON_FLAGS) $(CFLAGS_FOR_BUILD) -o $@ $(GENERATOR_SOURCES)

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
include $(wildcard scripts/*.mk)
