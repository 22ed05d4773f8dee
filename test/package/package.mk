# Tests of the manual, and of the packages that packaging/ builds.

PG_TESTS += test/package/manual.pl
OTHER_TESTS += test/package/recipes.pl

# conda-forge's PostgreSQL stands for PGDG's, which has the same layout.
test-packages: ## install the archive, each .deb and .rpm and a git clone, afresh and over the last release
	@test/tools/need $(TEST_PACKAGES) git unzip lintian pgxnclient rpm
	@$(MAKE) -s dist deb rpm-mysql
	@pg_config=$$(test/tools/conda-env pg18 postgresql=18)/bin/pg_config && \
		$(MAKE) -s rpm PG= PG_CONFIG=$$pg_config && \
		$(MAKE) -s test PG= PG_CONFIG=$$pg_config T=test/package/rpm.pl
	@rm -rf build/idgen.git && git clone --quiet --bare . build/idgen.git
	@$(MAKE) -s -j$(JOBS) released
	@RELEASED_VERSION=$(RELEASED_VERSION) RELEASED_FILES=$(RELEASED_FILES) \
		$(MAKE) -s test T='test/package/install.pl test/package/mysql.pl'
	@$(MAKE) -s test-mysql MYSQL_VERSIONS=8.4 T=test/package/mysql.pl

test/package/mysql.pl: $(if $(IDGEN_MYSQL),mysql,mariadb)

test-autopkgtest: ## as root: install the .debs with apt in a new Debian root, and run debian/tests
	@test/tools/need autopkgtest
	@$(MAKE) -s deb
	test/package/autopkgtest build/deb/*.changes

lint-workflow: ## check the GitHub workflow with actionlint
	@test/tools/need shellcheck yamllint
	@test/tools/lint .github
	@$$(test/tools/conda-env actionlint actionlint)/bin/actionlint .github/workflows/*.yml

IMAGES = postgres:18 postgres:15-bookworm postgres:15-alpine mariadb:10.11 mariadb:11.8 mysql:8.4

test-images: ## build an image on each base in IMAGES, and run it; needs docker, or DOCKER=podman
	@test/tools/need perl libipc-run-perl
	@DOCKER='$(DOCKER)' IMAGES='$(IMAGES)' MAKEFLAGS= prove $(if $(V),--verbose) test/package/images.pl

.PHONY: test-images test-packages test-autopkgtest lint-workflow
