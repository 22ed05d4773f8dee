# The coordinator's drivers. Each is a module of its own, built only where its client library is.

has_header = $(shell $(CC) $(CPPFLAGS) -I$(includedir) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo $(2))

DRIVERS := $(call has_header,libpq-fe.h,postgresql) $(call has_header,hiredis/hiredis.h,redis) \
	$(call has_header,zookeeper/zookeeper.h,zookeeper)
DRIVER_MODULES = $(DRIVERS:%=$(BUILD)/idgen_%.so)
LIBRARIES += $(DRIVER_MODULES)

$(DRIVER_MODULES): $(BUILD)/idgen_%.so: $(BUILD)/src/coordinator/drivers/%.o

$(BUILD)/src/coordinator/drivers/%.o: override CPPFLAGS += -D_GNU_SOURCE -I$(includedir)
$(BUILD)/idgen_postgresql.so: SHLIB_LINK += -L$(libdir) -lpq
$(BUILD)/idgen_redis.so: SHLIB_LINK += -lhiredis
$(BUILD)/idgen_zookeeper.so: SHLIB_LINK += -lzookeeper_mt -pthread
$(BUILD)/idgen.so: SHLIB_LINK += -ldl
