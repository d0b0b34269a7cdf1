# Shipping xld: install, dist and deb.

PREFIX ?= /usr/local
# The manual page and the completion come from running xld. A cross build names a native one.
XLD_FOR_BUILD ?= $(BUILD)/xld

DIST_NAME := xld-$(VERSION)
DIST_FILES := $(wildcard .ci .clang-* .gitignore *.md LICENSE Makefile arch docs integration \
                         scripts sysroot-tests toolchain)
INSTALLED = $(DESTDIR)$(PREFIX)

.PHONY: install install-program install-doc uninstall dist deb

install: install-program install-doc

# The ld names stay out of bin, where they would replace the system's linker. Every link is
# relative, so the tree can be moved.
install-program: $(BUILD)/xld
	install -d "$(INSTALLED)/bin" "$(INSTALLED)/libexec/xld"
	install -m 755 $< "$(INSTALLED)/bin/xld"
	ln -sf xld "$(INSTALLED)/bin/ld.xld"
	for name in $(LINK_NAMES); do ln -sf ../../bin/xld "$(INSTALLED)/libexec/xld/$$name"; done

install-doc: $(BUILD)/xld.1 $(BUILD)/xld.bash
	install -D -m 644 $(BUILD)/xld.1 "$(INSTALLED)/share/man/man1/xld.1"
	install -D -m 644 $(BUILD)/xld.bash "$(INSTALLED)/share/bash-completion/completions/xld"
	install -D -m 644 -t "$(INSTALLED)/share/doc/xld" LICENSE $(wildcard *.md)
	find docs -type f -exec install -D -m 644 {} "$(INSTALLED)/share/doc/xld/{}" ';'

uninstall:
	cd "$(INSTALLED)" && rm -rf bin/xld bin/ld.xld libexec/xld share/doc/xld share/man/man1/xld.1 \
	  share/bash-completion/completions/xld

$(BUILD)/xld.1: $(XLD_FOR_BUILD)
	$< --print-manual >$@

$(BUILD)/xld.bash: $(XLD_FOR_BUILD)
	$< --print-completion >$@

dist:
	@mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/$(DIST_NAME).tar.gz --transform 's,^,$(DIST_NAME)/,S' \
	  --sort=name --owner=0 --group=0 --numeric-owner --exclude=__pycache__ $(DIST_FILES)

deb: $(BUILD)/xld
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/debian/xld PREFIX=/usr
	integration/debian/package $(BUILD)/deb $(VERSION) $(BUILD)
