FUZZ_SECONDS = 60

build/fuzz/parsers: test/fuzz/parsers.c src/core/layout.c src/core/base32.c \
		test/unit/parser_properties.h
	@mkdir -p $(@D)
	clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -Isrc \
		-o $@ $(filter %.c,$^)

fuzz: build/fuzz/parsers ## fuzz the parsers of layouts and base32 for FUZZ_SECONDS
	@mkdir -p build/fuzz/corpus
	printf 'epoch=2026-01-01 08:00:00.5+08:00, tick=1ms, time=41, node=10, sequence=12' \
		>build/fuzz/corpus/layout
	printf ' 0123-4567-89ab-c ' >build/fuzz/corpus/base32
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=400 -artifact_prefix=build/fuzz/ build/fuzz/corpus

.PHONY: fuzz
