# The exporter's queries and the alert rules. They go with the extension, as they follow its views.
ifneq ($(PGXS),)
MONITORING_FILES := $(wildcard monitoring/*.yaml)
MONITORING_FOLDER = $(DESTDIR)$(datadir)/copilot_guard

install: install-monitoring
install-monitoring:
	$(MKDIR_P) '$(MONITORING_FOLDER)'
	$(INSTALL_DATA) $(MONITORING_FILES) '$(MONITORING_FOLDER)'

uninstall: uninstall-monitoring
uninstall-monitoring:
	rm -f $(MONITORING_FILES:monitoring/%='$(MONITORING_FOLDER)/%')
	[ ! -d '$(MONITORING_FOLDER)' ] || rmdir --ignore-fail-on-non-empty '$(MONITORING_FOLDER)'

.PHONY: install-monitoring uninstall-monitoring
endif
