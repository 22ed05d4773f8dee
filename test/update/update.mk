# Moving from the last release to this one.

RELEASED = build/released
RELEASED_FILES = $(RELEASED)/pg$(VERSION)

test-update: ## build the last release, and move servers that run it to this one
	@test/tools/need $(TEST_PACKAGES) git gdb procps
	@$(MAKE) -s -j$(JOBS) $(RELEASED_FILES)/$(RELEASED_COMMIT)
	@test/tools/update-script $(RELEASED_COMMIT) >$(RELEASED)/update.sql
	@RELEASED_VERSION=$(RELEASED_VERSION) RELEASED_FILES=$(RELEASED_FILES) \
		$(MAKE) -s test T='$(or $(T),$(wildcard test/update/*.pl))'

# Keeps what a package would hold, and the release's own tests. The target marks it as complete.
$(RELEASED_FILES)/$(RELEASED_COMMIT):
	rm -rf $(@D)
	mkdir -p $(@D)/source
	git archive --output=$(@D)/source.tar $(RELEASED_COMMIT)
	tar -xf $(@D)/source.tar -C $(@D)/source
	$(MAKE) -s -C $(@D)/source install PG= PG_CONFIG='$(PG_CONFIG)' COPT=-g DESTDIR='$(abspath $(@D))/source/root'
	mv '$(@D)/source/root$(pkglibdir)' $(@D)/lib
	mv '$(@D)/source/root$(datadir)/extension' $(addprefix $(@D)/source/,sql expected test/pgtap) $(@D)
	rm -rf $(@D)/source $(@D)/source.tar
	touch $@

.PHONY: test-update
