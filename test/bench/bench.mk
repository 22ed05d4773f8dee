# The benchmark. docs/performance.md has its method, its options and its figures.

build/bench/word: test/bench/word.c src/core/host.c $(wildcard src/core/*.h)
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -Isrc -pthread -o $@ $(filter %.c,$^)

bench: ## measure speed; or only SECTIONS="bulk functions" SCALE=0.1; RIVALS=DIR; PUBLISH=1 updates the manual
	@test/tools/need $(SERVER_PACKAGES) valgrind
	@$(MAKE) -s build/bench/word
	@rm -rf build/output/bench
	@$(SANDBOX) perl test/bench/bench.pl --scale=$(or $(SCALE),1) --rivals='$(abspath $(RIVALS))' $(SECTIONS)
ifdef PUBLISH
	@cp build/output/bench/performance.md docs
	@test ! -e build/output/bench/cost.svg || cp build/output/bench/cost.svg docs
endif

.PHONY: bench
