# Packages are made from the last commit, so that nothing uncommitted can slip into a release.

RELEASE = idgen-$(IDGEN_VERSION)
EXTRA_CLEAN += $(RELEASE).zip

# Where Debian, Ubuntu, Enterprise Linux and Alpine keep the plugins of MariaDB and MySQL.
PLUGIN_DIR ?= $(firstword $(wildcard $(foreach lib,lib64 lib,/usr/$(lib)/mysql/plugin /usr/$(lib)/mariadb/plugin)))

install-mariadb: ## install the MariaDB plugin into PLUGIN_DIR, and its scripts into /usr/share/idgen
install-mysql: ## the same for the MySQL component

# "install" replaces a file, where "cp" would overwrite the code of a server that runs it.
install-mariadb install-mysql: install-%: %
	$(if $(PLUGIN_DIR),,$(error set PLUGIN_DIR to the server's plugin_dir))
	install -D -m 644 -t '$(DESTDIR)$(PLUGIN_DIR)' build/$*/*.so
	install -D -m 644 -t '$(DESTDIR)/usr/share/idgen/$*' build/$*/install.sql build/$*/uninstall.sql

# Tests of an installed package run in a tree that was never built.
installcheck: results-directory
results-directory:
	@mkdir -p $(BUILD)

dist: ## build the PGXN archive, idgen-VERSION.zip
	git archive --prefix=$(RELEASE)/ --output=$(RELEASE).zip HEAD

# Debian's tools want their directory at the top of the tree.
deb: ## build the Debian packages for PostgreSQL, MariaDB and MySQL, in build/deb
	@test/tools/need build-essential debhelper $(shell sed -n 's/^ \([a-z0-9-]*-dev[a-z-]*\).*/\1/p' packaging/debian/control.in)
	rm -rf build/deb && mkdir -p build/deb
	git archive --prefix=$(RELEASE)/ HEAD | tar -xC build/deb
	cd build/deb/$(RELEASE) && mv packaging/debian . && touch debian/control && pg_buildext updatecontrol && \
		MAKEFLAGS= dpkg-buildpackage --no-sign
	rm -rf build/deb/$(RELEASE)

# $(call rpmbuild,SPEC,OPTIONS). A system that rpm does not manage cannot check what the build requires.
define rpmbuild
@command -v rpmbuild >/dev/null || test/tools/need rpm
mkdir -p build/rpm/SOURCES
git archive --prefix=$(RELEASE)/ --output=build/rpm/SOURCES/$(RELEASE).tar.gz HEAD
MAKEFLAGS= rpmbuild -ba --clean --define '_topdir $(CURDIR)/build/rpm' $$(rpm --quiet -q rpm || echo --nodeps) \
	$(2) $(RPMFLAGS) packaging/rpm/$(1).spec
endef

rpm: ## build the rpm for the PostgreSQL that pg_config names, in build/rpm; RPMFLAGS='--with redis' adds a coordinator
	$(if $(PGXS),,$(error $(PG_CONFIG) did not lead to PGXS: install postgresqlN-devel, or set PG_CONFIG))
	$(call rpmbuild,idgen,--define 'pgmajorversion $(MAJORVERSION)' --define 'pginstdir $(bindir:/bin=)')

rpm-mysql: ## build the rpm of the MySQL component, in build/rpm
	$(call rpmbuild,mysql-component-idgen)

# Images are made from the working tree, since an archive or a git URL can stand in for it.
DOCKER ?= docker
BASE = postgres:18
base_name = $(firstword $(subst :, ,$(notdir $(BASE))))
base_tag = $(or $(word 2,$(subst :, ,$(notdir $(BASE)))),latest)
build_image = $(DOCKER) build --file packaging/docker/$(base_name).Dockerfile --build-arg BASE=$(BASE)

image: ## build idgen-NAME:TAG on BASE=NAME:TAG, an official image of postgres, mariadb or mysql; DOCKER=podman
	$(if $(filter postgres mariadb mysql,$(base_name)),,$(error BASE must be an image of postgres, mariadb or mysql))
	$(build_image) $(if $(UNLISTED),--build-arg UNLISTED=$(UNLISTED)) --tag idgen-$(base_name):$(base_tag) .

extension-image: ## build idgen-extension:TAG for CloudNativePG, on BASE=postgres:TAG
	$(build_image) --target extension --tag idgen-extension:$(base_tag) .

.PHONY: results-directory install-mariadb install-mysql dist deb rpm rpm-mysql image extension-image
