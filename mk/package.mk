DIST ?= build/dist
DIST_NAME = copilot_guard-$(GUARD_VERSION)

deb:
	@scripts/install-packages.sh package
	@scripts/make-deb.sh $(GUARD_VERSION) $(DIST)

# The archive for PGXN holds the last commit, not the working tree.
dist:
	@mkdir -p $(DIST)
	git archive --prefix=$(DIST_NAME)/ --output=$(DIST)/$(DIST_NAME).zip HEAD

.PHONY: deb dist
