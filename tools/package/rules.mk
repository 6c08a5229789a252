# SPDX-License-Identifier: MIT
# `make install`, `make uninstall` and `make deb`. Nothing is written outside $(DESTDIR)$(PREFIX).
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(DATADIR)/zsh/site-functions

# Calls a function with the mode, the source and the target of each file.
each_installed = \
	$(call $(1),755,$(BUILD)/ringlb,$(BINDIR)/ringlb) \
	$(call $(1),644,tools/package/ringlb.service,$(UNITDIR)/ringlb.service) \
	$(call $(1),644,$(BUILD)/ringlb.8,$(DATADIR)/man/man8/ringlb.8) \
	$(call $(1),644,$(BUILD)/ringlb.yaml.5,$(DATADIR)/man/man5/ringlb.yaml.5) \
	$(call $(1),644,tools/package/ringlb.bash,$(DATADIR)/bash-completion/completions/ringlb) \
	$(call $(1),644,tools/package/ringlb.zsh,$(ZSHDIR)/_ringlb) \
	$(call $(1),644,tools/package/ringlb.yaml,$(DATADIR)/doc/ringlb/examples/ringlb.yaml)

define install_file
	install -D -m $(1) $(2) '$(DESTDIR)$(3)'

endef

define remove_file
	$(RM) '$(DESTDIR)$(3)'

endef

install: all manuals
	$(call each_installed,install_file)
	sed -i 's|@BINDIR@|$(BINDIR)|' '$(DESTDIR)$(UNITDIR)/ringlb.service'

uninstall:
	$(call each_installed,remove_file)
	$(RM) -d '$(DESTDIR)$(DATADIR)/doc/ringlb/examples' '$(DESTDIR)$(DATADIR)/doc/ringlb'

deb: | $(BUILD)/.checked
	@tools/install-dependencies --check deb
	tools/package/build-deb $(BUILD)

.PHONY: install uninstall deb
