# The last release, from which an update starts.

RELEASED_VERSION = 0.1.0
RELEASED_COMMIT = 7e04c2d
UPDATE_SCRIPT = sql/idgen--$(RELEASED_VERSION)--$(IDGEN_VERSION).sql

update-script: ## write the script for ALTER EXTENSION UPDATE again, after a change in sql/install
	@mkdir -p build
	test/tools/update-script $(RELEASED_COMMIT) >build/update.sql
	mv build/update.sql $(UPDATE_SCRIPT)

.PHONY: update-script
