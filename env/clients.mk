# The server's clients, for the tests. They have folders of their own: pyarrow and PySpark behave otherwise beside pandas,
# and every pytest would load the plug-ins of schemathesis.
CLIENTS := $(DEPS)/clients/.ready-$(call checksum,env/clients.mk)

$(CLIENTS): | $(TEST_READY)
	rm -rf $(@D)
	$(TEST_ENV)/bin/pip install --quiet --root-user-action=ignore --target $(@D)/python pandas==2.3.3
	$(TEST_ENV)/bin/pip install --quiet --root-user-action=ignore --target $(@D)/schemathesis schemathesis==4.32.5
	$(MICROMAMBA) create --yes --quiet --prefix $(@D)/prometheus --channel conda-forge prometheus=2.34
	$(MAVEN) $(DEPENDENCY_PLUGIN):copy -Dartifact=org.postgresql:postgresql:42.7.8 -DoutputDirectory=$(@D)
	touch $@

test: $(CLIENTS)
