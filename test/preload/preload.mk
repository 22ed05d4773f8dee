# Libraries that tests preload into a server.

run-tests: $(patsubst test/%.c,build/%.so,$(wildcard test/preload/*.c))

build/preload/%.so: test/preload/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -fPIC -shared -o $@ $<
