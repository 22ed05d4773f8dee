# Packages are made from the last commit, so that nothing uncommitted can slip into a release.

RELEASE = idgen-$(IDGEN_VERSION)
EXTRA_CLEAN += $(RELEASE).zip
PG_TESTS += test/package/manual.pl

dist: ## build the PGXN archive, idgen-VERSION.zip
	git archive --prefix=$(RELEASE)/ --output=$(RELEASE).zip HEAD

deb: ## build the Debian package, in build/deb
	@test/tools/need build-essential debhelper $(shell sed -n 's/^ \([a-z-]*5\?-dev[a-z-]*\).*/\1/p' debian/control.in)
	rm -rf build/deb && mkdir -p build/deb
	git archive --prefix=$(RELEASE)/ HEAD | tar -xC build/deb
	cd build/deb/$(RELEASE) && touch debian/control && pg_buildext updatecontrol && \
		MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign
	rm -rf build/deb/$(RELEASE)

test-packages: ## install from the archive, the .deb and a git clone, and run the README's example
	@test/tools/need git unzip lintian pgxnclient
	@$(MAKE) -s dist deb
	@rm -rf build/idgen.git && git clone --quiet --bare . build/idgen.git
	@$(MAKE) -s test T=test/package/install.pl

test-clean-root: ## as root: run "make demo" and "make test" in a new Debian root, as a user with sudo
	@test/tools/need debootstrap git
	test/package/clean-root

.PHONY: dist deb test-packages test-clean-root
