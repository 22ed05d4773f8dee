# The coordinator's drivers. Each is a module of its own, built only where its client library is.
# This is the one list of them: a name, the header that shows the library, and its flags.

DRIVER_NAMES = postgresql mysql redis zookeeper

driver_header_postgresql = libpq-fe.h
driver_libraries_postgresql = -lpq

# drivers/mysql/session.c says why its library is linked statically.
driver_header_mysql = mariadb/mysql.h
driver_libraries_mysql = -l:libmariadb.a -Wl,--exclude-libs,ALL -lssl -lcrypto -lz -ldl -lm -pthread

driver_header_redis = hiredis/hiredis.h
driver_flags_redis = $(if $(hiredis_has_tls),-DIDGEN_REDIS_TLS)
driver_libraries_redis = -lhiredis $(if $(hiredis_has_tls),-lhiredis_ssl -lssl -lcrypto)

# Releases of hiredis before 1.0 have no TLS.
hiredis_has_tls := $(shell $(or $(CC),cc) -E -include hiredis/hiredis_ssl.h -x c /dev/null >/dev/null 2>&1 && echo yes)

driver_header_zookeeper = zookeeper/zookeeper.h
driver_libraries_zookeeper = -lzookeeper_mt -pthread

# $(call available_drivers,COMPILER AND FLAGS): the names of the drivers that it can build.
available_drivers = $(foreach name,$(DRIVER_NAMES),$(shell \
	$(1) $(driver_flags_$(name)) -E -include $(driver_header_$(name)) -x c /dev/null >/dev/null 2>&1 && echo $(name)))

# $(call driver_objects,NAME,BUILD DIRECTORY): compile these with $(driver_flags_NAME).
driver_objects = $(patsubst %.c,$(2)/%.o,$(wildcard src/coordinator/drivers/$(1).c src/coordinator/drivers/$(1)/*.c))

DRIVERS := $(call available_drivers,$(CC) $(CPPFLAGS) -I$(includedir))
LIBRARIES += $(DRIVERS:%=$(BUILD)/idgen_%.so)

define driver_rules
$$(BUILD)/idgen_$(1).so: $$(call driver_objects,$(1),$$(BUILD))
$$(BUILD)/idgen_$(1).so: SHLIB_LINK += -L$$(libdir) $$(driver_libraries_$(1))
$$(call driver_objects,$(1),$$(BUILD)): override CPPFLAGS += -D_GNU_SOURCE -I$$(includedir) $$(driver_flags_$(1))
$$(BUILD)/lint/src/coordinator/drivers/$(1)%: LINT_FLAGS += $$(driver_flags_$(1))
endef
$(foreach name,$(DRIVER_NAMES),$(eval $(call driver_rules,$(name))))

$(BUILD)/idgen.so: SHLIB_LINK += -ldl
