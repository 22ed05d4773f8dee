# Builds idgen for the PostgreSQL that pg_config names. "make help" lists the targets.

EXTENSION = idgen
IDGEN_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" idgen.control)

# Objects and libraries are kept apart for each release and kind of PostgreSQL, whose headers differ.
BUILD = build/pg$(VERSION)$(ASSERTS)
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

# Coordinator back ends need client libraries, so they are modules of their own, built from the
# subdirectories of src/coordinator.
SOURCES = $(wildcard src/core/*.c src/coordinator/*.c src/postgres/*.c src/postgres/*/*.c)
LIBRARIES = $(BUILD)/idgen.so
PG_CPPFLAGS = -Isrc -DIDGEN_VERSION='"$(IDGEN_VERSION)"' $(if $(ASSERTS),,-DNDEBUG)

INSTALL_SCRIPT_PARTS = $(sort $(wildcard sql/install/*.sql))
CHANGES = $(sort $(wildcard sql/idgen--*--$(IDGEN_VERSION).sql))
DATA_built = build/idgen--$(IDGEN_VERSION).sql $(CHANGES:sql/%=build/%)
DATA = $(filter-out $(CHANGES),$(wildcard sql/idgen--*--*.sql))

REGRESS = $(sort $(basename $(notdir $(filter-out sql/idgen--%,$(wildcard sql/*.sql)))))
REGRESS_OPTS = --outputdir=$(BUILD) --load-extension=idgen --encoding=UTF8 --no-locale
EXTRA_CLEAN = build

all: ## build the extension
install: ## install it into that PostgreSQL
installcheck: ## run pg_regress against a running server that has it installed
clean: ## remove what was built

# PG=18 is short for the pg_config of that version.
PG_CONFIG ?= pg_config
ifdef PG
PG_CONFIG := $(shell test/tools/pg-config $(PG))
endif
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
ASSERTS := $(if $(findstring --enable-cassert,$(shell $(PG_CONFIG) --configure 2>/dev/null)),-asserts)

# "make demo" and "make test" install PostgreSQL, so this file must be readable without it.
ifdef PGXS
include $(PGXS)
else
all install installcheck: no-pgxs
no-pgxs:
	$(error $(PG_CONFIG) did not lead to PGXS: install postgresql-server-dev-N, or set PG_CONFIG)
endif

include packaging/conda/compiler.mk packaging/macos.mk $(sort $(wildcard src/*/*.mk)) packaging/packaging.mk

# Building and installing read nothing under test/.
ifneq (,$(filter-out all install installcheck uninstall clean mariadb mysql install-% dist deb rpm% %image,$(MAKECMDGOALS)))
include $(sort $(wildcard test/*/*.mk))
endif

all: $(LIBRARIES)
install: install-libraries
uninstall: uninstall-libraries

$(BUILD)/%.o: %.c idgen.control
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CFLAGS_SL) $(CFLAGS_SL_MODULE) $(CPPFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/%.so:
	$(CC) $(CFLAGS) -shared -o $@ $(filter %.o,$^) $(LDFLAGS) $(LDFLAGS_SL) $(SHLIB_LINK)

$(BUILD)/idgen.so: $(call objects,$(SOURCES))
$(BUILD)/idgen.so: SHLIB_LINK += -lcrypto

# Before version 16 every symbol is exported, and each new connection would look them all up.
ifeq ($(PORTNAME),linux)
$(BUILD)/idgen.so: SHLIB_LINK += -Wl,-Bsymbolic
endif

# The directory is a prerequisite so that removing a part rebuilds the script too.
build/idgen--$(IDGEN_VERSION).sql: $(INSTALL_SCRIPT_PARTS) $(wildcard sql/install)
	@mkdir -p $(@D)
	cat $(INSTALL_SCRIPT_PARTS) </dev/null >$@

# An update makes the changes since its release, and then runs the install script over what is there.
$(CHANGES:sql/%=build/%): build/%: $(CHANGES) sql/replace.sed build/idgen--$(IDGEN_VERSION).sql
	cat $(firstword $(INSTALL_SCRIPT_PARTS)) $$(printf '%s\n' $(CHANGES) | sed -n '/$*/,$$p') >$@
	sed -E -f sql/replace.sed $(wordlist 2,$(words $(INSTALL_SCRIPT_PARTS)),$(INSTALL_SCRIPT_PARTS)) >>$@

install-libraries: $(LIBRARIES)
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_SHLIB) $^ '$(DESTDIR)$(pkglibdir)/'

uninstall-libraries:
	rm -f $(addprefix '$(DESTDIR)$(pkglibdir)'/,$(notdir $(LIBRARIES)))

help: ## list these targets
	@sed -n 's/^\([a-z][a-z0-9-]*\):.*## /\1|/p' $(filter Makefile src/% packaging/% test/%,$(MAKEFILE_LIST)) | \
		awk -F'|' '{ printf "  %-16s %s\n", $$1, $$2 }'

.PHONY: all install install-libraries uninstall-libraries help
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
