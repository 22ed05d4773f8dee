# Moving from each release to this one.

RELEASED = build/released
RELEASED_VERSIONS = 0.1.0 0.2.0
commit_of_0.1.0 = 7e04c2d
commit_of_0.2.0 = 3134bd6

# The release from which an update starts.
RELEASED_VERSION = $(lastword $(RELEASED_VERSIONS))
RELEASED_COMMIT = $(commit_of_$(RELEASED_VERSION))
RELEASED_FILES = $(RELEASED)/$(RELEASED_VERSION)/pg$(VERSION)
export RELEASED_VERSION RELEASED_FILES

# 0.1.0 had no idgen_nextval.
update_tests = $(filter-out $(if $(filter 0.1.0,$(RELEASED_VERSION)),%/adoption.pl),$(wildcard test/update/*.pl))

test-update: ## build each release, and move servers that run it to this one; RELEASED_VERSIONS=0.2.0 picks one
	@test/tools/need $(TEST_PACKAGES) git
	@for version in $(RELEASED_VERSIONS); do \
		echo "From $$version"; \
		$(MAKE) -s -j$(JOBS) released RELEASED_VERSION=$$version && \
		$(MAKE) -s test RELEASED_VERSION=$$version T='$(or $(T),$$(update_tests))' || exit; \
	done

released: $(RELEASED_FILES)/$(RELEASED_COMMIT)

# Keeps what a package would hold, and the release's own tests. The target marks it as complete.
$(RELEASED_FILES)/$(RELEASED_COMMIT):
	rm -rf $(@D)
	mkdir -p $(@D)/source
	git archive --output=$(@D)/source.tar $(RELEASED_COMMIT)
	tar -xf $(@D)/source.tar -C $(@D)/source
	$(MAKE) -s -C $(@D)/source install PG= PG_CONFIG='$(PG_CONFIG)' DESTDIR='$(abspath $(@D))/source/root'
	mv '$(@D)/source/root$(pkglibdir)' $(@D)/lib
	mv '$(@D)/source/root$(datadir)/extension' $(addprefix $(@D)/source/,sql expected test/pgtap) $(@D)
	rm -rf $(@D)/source $(@D)/source.tar
	touch $@

.PHONY: test-update released
