test-clients: ## run the client examples, four frameworks before and after adoption, and Prometheus
	@test/tools/need npm=npm default-jdk-headless=javac libpostgresql-jdbc-java \
		libhibernate3-java libjavassist-java ruby ruby-activerecord ruby-minitest ruby-pg \
		prometheus prometheus-postgres-exporter
	@IDGEN_NODE_MODULES=$$(test/tools/node-modules test/clients/package.json) && \
	IDGEN_PYTHON_ENV=$$(test/tools/conda-env python-clients python=3.13 django=6 sqlalchemy=2 psycopg) && \
	export IDGEN_NODE_MODULES IDGEN_PYTHON_ENV && \
	$(MAKE) -s test T='$(or $(T),test/clients/clients.pl test/clients/frameworks.pl test/clients/prometheus.pl)'

.PHONY: test-clients
