# Packages are made from the last commit, so that nothing uncommitted can slip into a release.

RELEASE = idgen-$(IDGEN_VERSION)
EXTRA_CLEAN += $(RELEASE).zip

dist: ## build the PGXN archive, idgen-VERSION.zip
	git archive --prefix=$(RELEASE)/ --output=$(RELEASE).zip HEAD

# Debian's tools want their directory at the top of the tree.
deb: ## build the Debian packages for PostgreSQL and MariaDB, in build/deb
	@test/tools/need build-essential debhelper $(shell sed -n 's/^ \([a-z0-9-]*-dev[a-z-]*\).*/\1/p' packaging/debian/control.in)
	rm -rf build/deb && mkdir -p build/deb
	git archive --prefix=$(RELEASE)/ HEAD | tar -xC build/deb
	cd build/deb/$(RELEASE) && mv packaging/debian . && touch debian/control && pg_buildext updatecontrol && \
		MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign
	rm -rf build/deb/$(RELEASE)

.PHONY: dist deb
