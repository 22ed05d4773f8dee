test-clients: ## run the examples for node-postgres, Drizzle, Django, SQLAlchemy, JDBC and Prometheus
	@test/tools/need npm=npm default-jdk-headless=javac libpostgresql-jdbc-java \
		prometheus prometheus-postgres-exporter
	@IDGEN_NODE_MODULES=$$(test/tools/node-modules test/clients/package.json) && \
	IDGEN_PYTHON_ENV=$$(test/tools/conda-env python-clients python=3.13 django=6 sqlalchemy=2 psycopg) && \
	export IDGEN_NODE_MODULES IDGEN_PYTHON_ENV && \
	$(MAKE) -s test T='$(or $(T),test/clients/clients.pl test/clients/prometheus.pl)'

.PHONY: test-clients
