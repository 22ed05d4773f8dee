# Tests of the manual, and of the packages that packaging/ builds.

PG_TESTS += test/package/manual.pl

test-packages: ## install the archive, each .deb and a git clone, afresh and over the last release
	@test/tools/need $(TEST_PACKAGES) git unzip lintian pgxnclient
	@$(MAKE) -s dist deb
	@rm -rf build/idgen.git && git clone --quiet --bare . build/idgen.git
	@$(MAKE) -s run-package-tests

run-package-tests:
	@$(MAKE) -s -j$(JOBS) $(RELEASED_FILES)/$(RELEASED_COMMIT)
	@RELEASED_VERSION=$(RELEASED_VERSION) RELEASED_FILES=$(RELEASED_FILES) \
		$(MAKE) -s test T='test/package/install.pl test/package/mariadb.pl'

test-clean-root: ## as root: run "make demo" and "make test" in a new Debian root; SUITE=trixie picks one
	@test/tools/need git
	test/tools/clean-root $(or $(SUITE),bookworm) demo test

.PHONY: test-packages run-package-tests test-clean-root
