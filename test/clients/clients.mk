CLIENT_TESTS = $(patsubst %,test/clients/%.pl,regression frameworks applications clients prometheus)

# The suite must be the server's own release's: a later one crashes it with the bugs that were mended since.
test-clients: ## run PostgreSQL's regression suite, frameworks and applications after adoption; client examples; Prometheus
	@test/tools/need $(SERVER_PACKAGES) dpkg-dev npm=npm default-jdk-headless=javac libpostgresql-jdbc-java \
		libhibernate3-java libjavassist-java ruby ruby-activerecord ruby-minitest ruby-pg ruby-sequel \
		php-cli php-pgsql php-mbstring php-xml php-intl php-doctrine-dbal \
		prometheus prometheus-postgres-exporter
	@release=$$($(PG_CONFIG) --version | cut -d ' ' -f 2) && \
	source=$$(test/clients/debian-files postgresql-$$release-source source postgresql-$${release%.*} $$release) && \
	IDGEN_POSTGRES_SOURCE=$$(echo $$source/postgresql-*/) && \
	IDGEN_APPLICATIONS=$$(test/clients/debian-files applications $$(dpkg --print-architecture) \
		mediawiki mediawiki-classes roundcube-core) && \
	IDGEN_NODE_MODULES=$$(test/tools/node-modules test/clients/package.json) && \
	IDGEN_PYTHON_ENV=$$(test/tools/conda-env python-clients python=3.13 django=6 sqlalchemy=2 psycopg) && \
	export IDGEN_POSTGRES_SOURCE IDGEN_APPLICATIONS IDGEN_NODE_MODULES IDGEN_PYTHON_ENV && \
	$(MAKE) -s test T='$(or $(T),$(CLIENT_TESTS))'

.PHONY: test-clients
