# The benchmark. docs/performance.md has its method, its options and its figures.

build/bench/word: test/bench/word.c src/core/host.c $(wildcard src/core/*.h)
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -Isrc -pthread -o $@ $(filter %.c,$^)

bench: ## measure speed; or only SECTIONS="bulk mask" SCALE=0.1; RIVALS=DIR
	@test/tools/need $(SERVER_PACKAGES) valgrind
	@$(MAKE) -s build/bench/word
	@rm -rf build/output/bench
	@$(SANDBOX) perl test/bench/bench.pl --scale=$(or $(SCALE),1) --rivals='$(abspath $(RIVALS))' $(SECTIONS)

.PHONY: bench
