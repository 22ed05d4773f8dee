# Each test/unit/*.c is a program, built with sanitizers against the code that knows no database.

UNIT_CC ?= gcc
UNIT_CFLAGS = -std=c11 -D_GNU_SOURCE -g1 -Wall -Wextra -Isrc -Itest/unit -fno-sanitize-recover=all
UNIT_LIBS = -lcrypto -ldl -lm -pthread
UNIT_SOURCES = $(wildcard src/core/*.c src/coordinator/*.c)
UNIT_TESTS = $(patsubst test/unit/%.c,build/unit/%,$(wildcard test/unit/*.c))
SIMULATOR_SOURCES = $(wildcard test/unit/simulator/*.c)
SOAK_SEEDS ?= 100000
soak: SEED ?= 1

# $(call unit_flavour,NAME,FLAGS[,COMPILER]): objects and a library in build/unit/NAME.objects.
# The simulator switches stacks with longjmp, which ASan and _FORTIFY_SOURCE take for a fault.
define unit_flavour
UNIT_FLAGS_$(1) = $(2)
build/unit/$(1).objects/%.o: %.c
	@mkdir -p $$(@D)
	$(or $(3),$$(UNIT_CC)) $$(UNIT_CFLAGS) $(2) -MMD -MP -c -o $$@ $$<
build/unit/$(1).objects/idgen.a: $$(UNIT_SOURCES:%.c=build/unit/$(1).objects/%.o)
	rm -f $$@ && ar rcs $$@ $$^
endef
$(eval $(call unit_flavour,address,-Og -fsanitize=address -fsanitize=undefined))
$(eval $(call unit_flavour,thread,-O1 -fsanitize=thread))
$(eval $(call unit_flavour,simulation,-O1 -fsanitize=undefined -U_FORTIFY_SOURCE -DIDGEN_SIMULATION))

# Sanitizers can fail to start in a position-independent program when addresses are very random.
unit_link = $(UNIT_CC) $(UNIT_FLAGS_$(1)) -no-pie -o $@ $^ $(UNIT_LIBS)

$(filter-out build/unit/threads,$(UNIT_TESTS)): build/unit/%: \
		build/unit/address.objects/test/unit/%.o build/unit/address.objects/idgen.a
	$(call unit_link,address)

build/unit/threads: build/unit/thread.objects/test/unit/threads.o \
		$(patsubst %.c,build/unit/thread.objects/%.o,$(filter-out %/mask.c,$(wildcard src/core/*.c)))
	$(call unit_link,thread)

build/unit/simulator: $(SIMULATOR_SOURCES:%.c=build/unit/simulation.objects/%.o) \
		build/unit/simulation.objects/idgen.a
	$(call unit_link,simulation)

OTHER_TESTS += $(UNIT_TESTS) build/unit/simulator

$(BUILD)/lint/test/unit/simulator/%: LINT_FLAGS += -Itest/unit -DIDGEN_SIMULATION

soak: build/unit/simulator ## simulate 100,000 servers, clusters and sequences, and 10,000 fleets; SEED=N starts from another seed
	$< single $(SEED) $(SOAK_SEEDS)
	$< failover $(SEED) $(SOAK_SEEDS)
	$< copies $(SEED) $(SOAK_SEEDS)
	$< sequence $(SEED) $(SOAK_SEEDS)
	$< fleet $(SEED) $$(($(SOAK_SEEDS) / 10 + ($(SOAK_SEEDS) < 10)))
	$< crowd $(SEED) 1

test-unit: $(UNIT_TESTS) build/unit/simulator ## run the unit tests and a short simulation, which need no server
	@prove --exec '' $^

# The same programs for arm64, where char is unsigned. Sanitizers do not run under the emulator.
ARM64_CC = aarch64-linux-gnu-gcc
ARM64_RUN = qemu-aarch64 -L /usr/aarch64-linux-gnu
ARM64_OPENSSL = build/unit/arm64.openssl
ARM64_FLAGS = -O2 -isystem $(ARM64_OPENSSL)/usr/include -isystem $(ARM64_OPENSSL)/usr/include/aarch64-linux-gnu
ARM64_TESTS = $(UNIT_TESTS:build/unit/%=build/unit/arm64/%)
$(eval $(call unit_flavour,arm64,$(ARM64_FLAGS),$(ARM64_CC)))
$(eval $(call unit_flavour,arm64-simulation,$(ARM64_FLAGS) -U_FORTIFY_SOURCE -DIDGEN_SIMULATION,$(ARM64_CC)))

$(ARM64_TESTS): build/unit/arm64/%: build/unit/arm64.objects/test/unit/%.o build/unit/arm64.objects/idgen.a
build/unit/arm64/simulator: $(SIMULATOR_SOURCES:%.c=build/unit/arm64-simulation.objects/%.o) \
		build/unit/arm64-simulation.objects/idgen.a
$(ARM64_TESTS) build/unit/arm64/simulator:
	@mkdir -p $(@D)
	$(ARM64_CC) -o $@ $^ -L$(ARM64_OPENSSL)/usr/lib/aarch64-linux-gnu $(UNIT_LIBS:-lcrypto=-l:libcrypto.a)

test-arm64: ## run the unit tests and the simulation for arm64, under qemu
	@test/tools/need gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user dpkg-dev perl
	@test -d $(ARM64_OPENSSL)/usr || \
		{ mkdir -p $(ARM64_OPENSSL) && env -C $(ARM64_OPENSSL) $(CURDIR)/test/tools/debian-download arm64 libssl-dev; }
	@$(MAKE) -s -j$(JOBS) $(ARM64_TESTS) build/unit/arm64/simulator
	@prove --jobs=$(JOBS) --timer --exec '$(ARM64_RUN)' $(ARM64_TESTS) build/unit/arm64/simulator

.PHONY: soak test-unit test-arm64
-include $(shell find build/unit -name '*.d' 2>/dev/null)
