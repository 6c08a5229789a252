BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g

LIBRARIES = libbpf libmnl yaml-0.1 jansson libevent_core libxxhash smartcols libcap-ng
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	   -Wwrite-strings -Wundef $(if $(WERROR),-Werror)
USER_FLAGS = -std=gnu11 -D_GNU_SOURCE -Iuser -Ibpf -isystem $(BUILD)/bpf $(WARNINGS) \
	     $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
BPF_FLAGS = -std=gnu11 -O2 -g -target bpf -mcpu=v3 -fno-strict-aliasing -Ibpf \
	    -idirafter /usr/include/$(shell $(CC) -dumpmachine) -Wall -Wextra -Wshadow \
	    $(if $(WERROR),-Werror)
LDLIBS = $(shell pkg-config --libs $(LIBRARIES)) -lunistring

SOURCES = $(filter-out user/cli/main.c,$(wildcard user/*/*.c))
SKELETONS = $(patsubst %.bpf.c,$(BUILD)/%.skel.h,$(wildcard bpf/*.bpf.c))
SANITIZED = $(BUILD)/sanitized

all: $(BUILD)/ringlb

$(BUILD)/ringlb: $(BUILD)/user/cli/main.o $(BUILD)/libringlb.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(LDLIBS)

$(BUILD)/libringlb.a: $(SOURCES:%.c=$(BUILD)/%.o)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c | $(SKELETONS)
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MD -MP -c $< -o $@

$(BUILD)/%.skel.h: $(BUILD)/%.bpf.o
	$(BPFTOOL) gen skeleton $< >$@

clean:
	$(RM) -r $(BUILD)

# Each suite and tool brings its own rules.
include $(wildcard tests/*/rules.mk tools/*/rules.mk)
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
