# The MariaDB plugin and the MySQL component. Neither uses PGXS or a header of PostgreSQL.

MARIADB_INCLUDE ?= /usr/include/mariadb/server
MARIADB_LIBRARY = build/mariadb/idgen_mariadb.so
MYSQL_LIBRARY = build/mysql/component_idgen.so

ENGINE_CC ?= cc
ENGINE_CFLAGS ?= -O2 -g -Wall -Wextra -Wno-unused-parameter
ENGINE_SOURCES = $(wildcard src/core/*.c src/coordinator/*.c src/mysql/*.c)
engine_flags = -std=gnu11 -D_GNU_SOURCE -Isrc -DIDGEN_VERSION='"$(IDGEN_VERSION)"'

# MariaDB finds the set-up of idgen_snowflake() and idgen_segment() under names that the core has too.
mariadb_flags = -DIDGEN_MARIADB -isystem $(MARIADB_INCLUDE) \
	-Didgen_snowflake_init=idgen_core_snowflake_init -Didgen_segment_init=idgen_core_segment_init

mariadb: $(MARIADB_LIBRARY) ## build the MariaDB plugin, in build/mariadb
mysql: $(MYSQL_LIBRARY) ## build the MySQL component, in build/mysql

define compile_engine
@mkdir -p $(@D)
$(ENGINE_CC) $(ENGINE_CFLAGS) $(engine_flags) $(1) -fPIC -fvisibility=hidden -MMD -MP -c -o $@ $<
endef

build/mariadb/%.o: %.c idgen.control
	$(call compile_engine,$(mariadb_flags))

build/mysql/%.o: %.c idgen.control
	$(call compile_engine)

$(MARIADB_LIBRARY): $(patsubst %.c,build/mariadb/%.o,$(ENGINE_SOURCES) $(wildcard src/mysql/mariadb/*.c))
$(MARIADB_LIBRARY): engine_libraries = -lmysqlservices
$(MYSQL_LIBRARY): $(patsubst %.c,build/mysql/%.o,$(ENGINE_SOURCES) $(wildcard src/mysql/component/*.c))

# server.h says why the library is never unloaded.
$(MARIADB_LIBRARY) $(MYSQL_LIBRARY):
	$(ENGINE_CC) $(ENGINE_CFLAGS) -shared -pthread -Wl,-z,nodelete -o $@ $^ $(engine_libraries) -lcrypto -ldl

$(BUILD)/lint/src/mysql/%: LINT_FLAGS += -D_GNU_SOURCE
$(BUILD)/lint/src/mysql/mariadb/%: LINT_FLAGS += $(mariadb_flags)

.PHONY: mariadb mysql
-include $(shell find build/mariadb build/mysql -name '*.d' 2>/dev/null)
