# SQL clients for the tests. pandas has a folder of its own, since pyarrow and PySpark behave otherwise beside it.
CLIENTS := $(DEPS)/clients/.ready-$(call checksum,env/clients.mk)

$(CLIENTS): | $(TEST_READY)
	rm -rf $(@D)
	$(TEST_ENV)/bin/pip install --quiet --root-user-action=ignore --target $(@D)/python pandas==2.3.3
	$(MAVEN) $(DEPENDENCY_PLUGIN):copy -Dartifact=org.postgresql:postgresql:42.7.8 -DoutputDirectory=$(@D)
	touch $@

test: $(CLIENTS)
