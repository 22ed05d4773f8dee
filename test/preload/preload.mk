# Libraries that tests preload into a server.

run-tests: $(patsubst test/%.c,build/%.so,$(wildcard test/preload/*.c))

# They are also loaded into the shell that starts a server, so they are built for this machine.
build/preload/%.so: test/preload/%.c
	@mkdir -p $(@D)
	cc -O2 -Wall -D_GNU_SOURCE -fPIC -shared -o $@ $<

# This one is a module of the server's, so it is built for each version.
test/cluster/out_of_memory.pl: $(BUILD)/starve.so
run-tests: export STARVE_MODULE = $(BUILD)/starve.so
$(BUILD)/starve.so: $(call objects,test/preload/server/starve.c)
