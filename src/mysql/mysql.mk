# The MariaDB plugin and the MySQL component. Neither uses PGXS or a header of PostgreSQL.

MARIADB_INCLUDE ?= /usr/include/mariadb/server
MARIADB_LIBRARY = build/mariadb/idgen_mariadb.so
MYSQL_LIBRARY = build/mysql/component_idgen.so

ENGINE_CC ?= cc
ENGINE_CFLAGS ?= -O2 -g -Wall -Wextra -Wno-unused-parameter
ENGINE_SOURCES = $(wildcard src/core/*.c src/coordinator/*.c src/mysql/*.c)
engine_flags = -std=gnu11 -D_GNU_SOURCE -Isrc -isystem $(LIBPQ_INCLUDE) -DIDGEN_VERSION='"$(IDGEN_VERSION)"'

mariadb_flags = -DIDGEN_MARIADB -isystem $(MARIADB_INCLUDE)

# The coordinator's drivers go beside each library, where their client libraries are installed.
LIBPQ_INCLUDE ?= /usr/include/postgresql
engine_driver = $(shell $(ENGINE_CC) $(engine_flags) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo idgen_$(2).so)
ENGINE_DRIVERS := $(call engine_driver,libpq-fe.h,postgresql) $(call engine_driver,hiredis/hiredis.h,redis) \
	$(call engine_driver,zookeeper/zookeeper.h,zookeeper)
MARIADB_DRIVERS = $(ENGINE_DRIVERS:%=build/mariadb/%)
MYSQL_DRIVERS = $(ENGINE_DRIVERS:%=build/mysql/%)

mariadb: $(MARIADB_LIBRARY) $(MARIADB_DRIVERS) ## build the MariaDB plugin, in build/mariadb
mysql: $(MYSQL_LIBRARY) $(MYSQL_DRIVERS) ## build the MySQL component, in build/mysql

define compile_engine
@mkdir -p $(@D)
$(ENGINE_CC) $(ENGINE_CFLAGS) $(engine_flags) $(1) -fPIC -fno-plt -fvisibility=hidden -MMD -MP -c -o $@ $<
endef

build/mariadb/%.o: %.c idgen.control src/mysql/mysql.mk
	$(call compile_engine,$(mariadb_flags))

build/mysql/%.o: %.c idgen.control src/mysql/mysql.mk
	$(call compile_engine)

# MariaDB finds functions under their SQL names, and the core has functions of the same names. So
# the objects are joined, their own names are made local, and the exports lose their prefix.
build/mariadb/plugin.o: $(patsubst %.c,build/mariadb/%.o,$(ENGINE_SOURCES) $(wildcard src/mysql/mariadb/*.c))
	$(ENGINE_CC) -r -nostdlib -o $@.joined $^
	objcopy --localize-hidden $@.joined
	nm -g $@.joined | sed -n 's/.* sql_\(idgen_.*\)/sql_\1 \1/p' >$@.names
	objcopy --redefine-syms=$@.names $@.joined $@

$(MARIADB_LIBRARY): build/mariadb/plugin.o
$(MYSQL_LIBRARY): $(patsubst %.c,build/mysql/%.o,$(ENGINE_SOURCES) $(wildcard src/mysql/component/*.c))
$(MARIADB_DRIVERS): build/mariadb/idgen_%.so: build/mariadb/src/coordinator/drivers/%.o
$(MYSQL_DRIVERS): build/mysql/idgen_%.so: build/mysql/src/coordinator/drivers/%.o

engine_libraries_idgen_mariadb = -lmysqlservices -lcrypto -ldl
engine_libraries_component_idgen = -lcrypto -ldl
engine_libraries_idgen_postgresql = -lpq
engine_libraries_idgen_redis = -lhiredis
engine_libraries_idgen_zookeeper = -lzookeeper_mt

# server.h says why the library is never unloaded.
$(MARIADB_LIBRARY) $(MARIADB_DRIVERS) $(MYSQL_LIBRARY) $(MYSQL_DRIVERS):
	$(ENGINE_CC) $(ENGINE_CFLAGS) -shared -pthread -Wl,-z,nodelete,-z,defs -o $@ $^ $(engine_libraries_$(basename $(@F)))

$(BUILD)/lint/src/mysql/%: LINT_FLAGS += -D_GNU_SOURCE
$(BUILD)/lint/src/mysql/mariadb/%: LINT_FLAGS += $(mariadb_flags)

.PHONY: mariadb mysql
-include $(shell find build/mariadb build/mysql -name '*.d' 2>/dev/null)
