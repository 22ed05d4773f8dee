# The MariaDB plugin and the MySQL component. Neither uses PGXS or a header of PostgreSQL.

MARIADB_INCLUDE ?= /usr/include/mariadb/server
MARIADB_LIBRARY = build/mariadb/idgen_mariadb.so
MYSQL_LIBRARY = build/mysql/component_idgen.so

ENGINE_CC ?= cc
ENGINE_CFLAGS ?= -O2 -g -DNDEBUG -Wall -Wextra -Wno-unused-parameter
ENGINE_SOURCES = $(wildcard src/core/*.c src/coordinator/*.c src/mysql/*.c)
engine_flags = -std=gnu11 -D_GNU_SOURCE -Isrc -isystem $(LIBPQ_INCLUDE) -DIDGEN_VERSION='"$(IDGEN_VERSION)"'

mariadb_flags = -DIDGEN_MARIADB -isystem $(MARIADB_INCLUDE)

# The coordinator's drivers go beside each library, where their client libraries are installed.
LIBPQ_INCLUDE ?= /usr/include/postgresql
ENGINE_DRIVERS := $(call available_drivers,$(ENGINE_CC) $(engine_flags))
MARIADB_DRIVERS = $(ENGINE_DRIVERS:%=build/mariadb/idgen_%.so)
MYSQL_DRIVERS = $(ENGINE_DRIVERS:%=build/mysql/idgen_%.so)

engine_scripts = build/$(1)/install.sql build/$(1)/uninstall.sql

mariadb: $(MARIADB_LIBRARY) $(MARIADB_DRIVERS) $(call engine_scripts,mariadb) ## build the MariaDB plugin and its scripts, in build/mariadb
mysql: $(MYSQL_LIBRARY) $(MYSQL_DRIVERS) $(call engine_scripts,mysql) ## build the MySQL component and its scripts, in build/mysql

# The directories are named too, so that removing a part makes the scripts again.
SCRIPT_SOURCES = src/mysql/functions.h $(wildcard sql/mysql/parts/* sql/mysql/parts/*/*.sql)

$(foreach server,mariadb mysql,$(call engine_scripts,$(server)) build/$(server)/definitions.c): $(SCRIPT_SOURCES)
	@mkdir -p $(@D)
	perl sql/mysql/parts/join $(notdir $(@D) $(basename $@)) >$@.new
	@mv $@.new $@

define compile_engine
@mkdir -p $(@D)
$(ENGINE_CC) $(ENGINE_CFLAGS) $(engine_flags) $(own_flags) $(1) -fPIC -fno-plt -fvisibility=hidden -MMD -MP -c -o $@ $<
endef

build/%/definitions.o: build/%/definitions.c
	$(call compile_engine)

build/mariadb/%.o: %.c idgen.control src/mysql/mysql.mk
	$(call compile_engine,$(mariadb_flags))

build/mysql/%.o: %.c idgen.control src/mysql/mysql.mk
	$(call compile_engine)

# UNLISTED=11.4 accepts a series that the tests have not run on. It holds until the objects are made again.
ifdef UNLISTED
build/%/lookup.o: own_flags = -DIDGEN_UNLISTED='"$(UNLISTED)"'
.PHONY: unlisted
build/mariadb/src/mysql/mariadb/lookup.o build/mysql/src/mysql/component/lookup.o: unlisted
endif

# MariaDB finds functions under their SQL names, and the core has functions of the same names. So
# the objects are joined, their own names are made local, and the exports lose their prefix.
build/mariadb/plugin.o: build/mariadb/definitions.o $(patsubst %.c,build/mariadb/%.o,$(ENGINE_SOURCES) $(wildcard src/mysql/mariadb/*.c))
	$(ENGINE_CC) -r -nostdlib -o $@.joined $^
	objcopy --localize-hidden $@.joined
	nm -g $@.joined | sed -n 's/.* sql_\(idgen_.*\)/sql_\1 \1/p' >$@.names
	objcopy --redefine-syms=$@.names $@.joined $@

$(MARIADB_LIBRARY): build/mariadb/plugin.o
$(MYSQL_LIBRARY): build/mysql/definitions.o $(patsubst %.c,build/mysql/%.o,$(ENGINE_SOURCES) $(wildcard src/mysql/component/*.c))
$(MARIADB_LIBRARY): own_libraries = -lmysqlservices -lcrypto -ldl
$(MYSQL_LIBRARY): own_libraries = -lcrypto -ldl

# $(call engine_driver_rules,NAME,BUILD DIRECTORY)
define engine_driver_rules
$(2)/idgen_$(1).so: $$(call driver_objects,$(1),$(2))
$(2)/idgen_$(1).so: own_libraries = $$(driver_libraries_$(1))
$$(call driver_objects,$(1),$(2)): own_flags = $$(driver_flags_$(1))
endef
$(foreach name,$(ENGINE_DRIVERS),$(foreach build,build/mariadb build/mysql,$(eval $(call engine_driver_rules,$(name),$(build)))))

# server.h says why the library is never unloaded.
$(MARIADB_LIBRARY) $(MARIADB_DRIVERS) $(MYSQL_LIBRARY) $(MYSQL_DRIVERS):
	$(ENGINE_CC) $(ENGINE_CFLAGS) -shared -pthread -Wl,-z,nodelete,-z,defs -o $@ $^ $(own_libraries)

$(BUILD)/lint/src/mysql/%: LINT_FLAGS += -D_GNU_SOURCE
$(BUILD)/lint/src/mysql/mariadb/%: LINT_FLAGS += $(mariadb_flags)

.PHONY: mariadb mysql
-include $(shell find build/mariadb build/mysql -name '*.d' 2>/dev/null)
