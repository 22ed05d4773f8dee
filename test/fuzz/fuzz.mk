# Each test/fuzz/*.c is a libFuzzer target, which starts from the lines of its .seeds file.

FUZZ_SECONDS = 60
FUZZ_TARGETS = $(patsubst test/%.c,build/%,$(wildcard test/fuzz/*.c))
FUZZ_SOURCES = $(wildcard $(addprefix src/core/,layout.c base32.c typeid.c series*.c))

$(FUZZ_TARGETS): build/fuzz/%: test/fuzz/%.c $(FUZZ_SOURCES) $(wildcard test/unit/*_properties.h)
	@mkdir -p $(@D)
	clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -Isrc \
		-o $@ $(filter %.c,$^)

fuzz: $(FUZZ_TARGETS) ## fuzz each parser (layouts, base32, TypeIDs, series formats) for FUZZ_SECONDS
	@for target in $^; do \
		mkdir -p $$target.corpus && \
		awk -v to=$$target.corpus/seed '{ printf "%s", $$0 >(to NR) }' test/$${target#build/}.seeds && \
		$$target -max_total_time=$(FUZZ_SECONDS) -max_len=400 -artifact_prefix=$$target- \
			$$target.corpus || exit; \
	done

.PHONY: fuzz
