# Libraries that tests preload into a server.

run-tests: $(patsubst test/%.c,build/%.so,$(wildcard test/preload/*.c))

build/preload/%.so: test/preload/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -D_GNU_SOURCE -fPIC -shared -o $@ $<

# This one is a module of the server's, so it is built for each version.
run-tests: $(BUILD)/starve.so
run-tests: export STARVE_MODULE = $(BUILD)/starve.so
$(BUILD)/starve.so: $(call objects,test/preload/server/starve.c)
