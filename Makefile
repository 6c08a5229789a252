BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH=$$PATH:/usr/local/sbin:/usr/sbin; command -v bpftool)
CFLAGS ?= -O2 -g

LIBRARIES = libbpf libmnl yaml-0.1 jansson libevent libxxhash smartcols libcap-ng libcurl libcares \
	    zlib libsystemd ncurses
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	   -Wwrite-strings -Wundef $(if $(WERROR),-Werror)
USER_FLAGS = -std=gnu11 -D_GNU_SOURCE -Iuser -Ibpf -isystem $(BUILD)/bpf $(WARNINGS) \
	     $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
BPF_FLAGS = -std=gnu11 -O2 -g -target bpf -mcpu=v3 -fno-strict-aliasing -Ibpf \
	    -idirafter /usr/include/$(shell uname -m)-linux-gnu -Wall -Wextra -Wshadow \
	    $(if $(WERROR),-Werror)
LDLIBS = $(shell pkg-config --libs $(LIBRARIES)) -lunistring -lresolv -lm

SOURCES = $(filter-out user/cli/main.c,$(wildcard user/*/*.c))
SKELETONS = $(patsubst %.bpf.c,$(BUILD)/%.skel.h,$(wildcard bpf/*.bpf.c))
SANITIZED = $(BUILD)/sanitized

all: $(BUILD)/ringlb

$(BUILD)/ringlb: $(BUILD)/user/cli/main.o $(BUILD)/libringlb.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(LDLIBS)

$(BUILD)/libringlb.a: $(SOURCES:%.c=$(BUILD)/%.o)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c | $(BUILD)/.checked $(SKELETONS)
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

# libpcap is loaded on demand, under a name that differs between distributions.
LIBPCAP_SONAME = $(shell objdump -p $$($(CC) -print-file-name=libpcap.so) | sed -n 's/ *SONAME *//p')
%/placement/capture.o tidy/%/placement/capture.c: private USER_FLAGS += \
	-DLIBPCAP_SONAME='"$(LIBPCAP_SONAME)"'

$(BUILD)/%.bpf.o: %.bpf.c | $(BUILD)/.checked
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MD -MP -c $< -o $@

# Linking drops the DWARF, which is over half of what would be embedded.
$(BUILD)/%.skel.h: $(BUILD)/%.bpf.o
	$(BPFTOOL) gen object $(@:.skel.h=.linked.o) $<
	$(BPFTOOL) gen skeleton $(@:.skel.h=.linked.o) name $(*F)_bpf >$@

$(BUILD)/.checked:
	@CC='$(CC)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' tools/install-dependencies --check build
	@mkdir -p $(@D) && touch $@

# Under sudo, build as the user whose tree this is, so that a plain make still works afterwards.
# What the tests write as root is given back.
ifeq ($(shell id -u):$(SUDO_UID),0:$(shell stat -c %u .))
build/%: SHELL = setpriv --reuid $(SUDO_UID) --regid $(SUDO_GID) --clear-groups /bin/sh
GIVE_BACK = trap 'chown -Rf $(SUDO_UID):$(SUDO_GID) build' EXIT INT;
endif

# These two install what they lack. A second make then finds it, in parallel if asked to.
demo test: | root
demo:
	@tools/install-dependencies demo
	@$(MAKE) -s lab
	@BUILD=$(BUILD) tools/demo

test:
	@tools/install-dependencies test
	+@$(GIVE_BACK) MAKE='$(MAKE)' \
		tools/run-tests test-unit test-packet test-fuzz test-system

# Runs a cmocka command with each word of its input. None stops the others, nor mixes its lines in.
side_by_side = CMOCKA_MESSAGE_OUTPUT=TAP xargs -n 1 -P "$$(nproc)" sh -c \
	'log=$$($(1) $$0 2>&1); status=$$?; printf "%s\n" "$$log"; [ $$status = 0 ] || ! echo "\# $$0 failed"'

root:
	@[ "$$(id -u)" = 0 ] || { echo "This needs root: sudo make $(MAKECMDGOALS)" >&2; exit 1; }

C_FILES = $(shell find bpf user tests tools -name '*.[ch]')
SCRIPTS = $(shell grep -rlIE '^#(!.*(sh|bats)| shellcheck shell=.*)$$' .ci tests tools)

lint: lint-format lint-shell $(patsubst %,tidy/%,$(filter %.c,$(C_FILES)))

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-shell:
	shellcheck --external-sources $(SCRIPTS)

tidy/%.bpf.c:
	clang-tidy --quiet $*.bpf.c -- $(BPF_FLAGS) -fno-caret-diagnostics

# The analyzer assumes that a system header's function frees nothing, which is untrue of libbpf's.
tidy/%.c: | $(SKELETONS)
	clang-tidy --quiet $*.c -- $(USER_FLAGS) $(CPPFLAGS) -fno-caret-diagnostics \
		--no-system-header-prefix=bpf/

clean:
	$(RM) -r $(BUILD)

# Each suite and tool brings its own rules.
include $(wildcard tests/*/rules.mk tools/*/rules.mk)
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)

.PHONY: all clean demo test root lint lint-format lint-shell
.DELETE_ON_ERROR:
.SECONDARY:
