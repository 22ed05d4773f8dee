# What the cluster tests need besides the extension.

test/cluster/disk.pl test/cluster/sync.pl: build/cluster/disk_shim.so

build/cluster/disk_shim.so: test/cluster/disk_shim.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -fPIC -shared -o $@ $<
