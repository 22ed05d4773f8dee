# Linters and formatters. FILES names the files or directories to look at.

FILES = $(wildcard .ci Makefile docs packaging sql src test)

c_files = $(shell find $(FILES) -name '*.c' -not -path '*/node_modules/*')
checked = $(patsubst %.c,$(BUILD)/lint/%.$(1),$(2))

# The server's headers are not ours to fix. A directory that needs more adds them like this:
#   $(BUILD)/lint/src/x/%: LINT_FLAGS += -isystem /usr/include/x
LINT_FLAGS = $(PG_CPPFLAGS) -Itest $(patsubst -I%,-isystem %,$(filter-out -I. -I./ $(PG_CPPFLAGS),$(CPPFLAGS))) \
	-isystem $(includedir)
STRICT_FLAGS = -Wall -Wextra -Wshadow -Wno-unused-parameter -Werror

lint: ## check formatting, warnings and the linters' rules; FILES="..." narrows it
	@test/tools/need $(TEST_PACKAGES) clang-tidy
	@$(MAKE) -s -k -j$(JOBS) lint-text lint-c

format: ## format the sources in place; FILES="..." narrows it
	@test/tools/lint --format $(FILES)

lint-text:
	@test/tools/lint $(FILES)
	@test/tools/layers

lint-c: $(call checked,o,$(c_files)) $(call checked,tidy,$(c_files))

# The PostgreSQL layer alone, for "make test-versions".
strict:
	@test/tools/need $(SERVER_PACKAGES)
	@$(MAKE) -s -j$(JOBS) strict-objects

strict-objects: $(call checked,o,$(SOURCES))

$(BUILD)/lint/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(STRICT_FLAGS) $(LINT_FLAGS) -MMD -MP -c -o $@ $<

# The object stands for the headers, so only what changed is checked again.
$(BUILD)/lint/%.tidy: $(BUILD)/lint/%.o .clang-tidy
	clang-tidy --quiet $*.c -- $(LINT_FLAGS) 2>/dev/null
	@touch $@

.PHONY: lint format lint-text lint-c strict strict-objects
