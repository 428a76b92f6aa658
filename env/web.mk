# The web console. The binary embeds what is built into build/web.
WEB_TOOLS := cd web && PATH="$(CURDIR)/web/node_modules/.bin:$(BUILD_ENV)/bin:$$PATH"
WEB_PACKAGES := web/node_modules/.ready-$(call checksum,web/package.json web/package-lock.json)
# It is written last, so it also stands for console.js, console.css and licenses.txt.
CONSOLE := build/web/index.html

$(WEB_PACKAGES): | $(BUILD_READY)
	$(WEB_TOOLS) npm ci --loglevel=error
	touch $@

# Folders are listed too, so that removing a file counts as a change.
$(CONSOLE): $(WEB_PACKAGES) web/build.ts web/tsconfig.json $(shell find web/src)
	$(WEB_TOOLS) node build.ts

build/build.ninja: | $(CONSOLE)

.PHONY: lint-console
lint-console: $(WEB_PACKAGES)
	$(WEB_TOOLS) prettier --check --log-level warn .
	$(WEB_TOOLS) tsc
	$(WEB_TOOLS) eslint --max-warnings 0

lint: lint-console

.PHONY: format-console
format-console: $(WEB_PACKAGES)
	$(WEB_TOOLS) prettier --write --log-level warn .

format: format-console

# It needs `chromium` on PATH, or its path in CHROMIUM. `make test-console PLAYWRIGHT_FLAGS=journey` runs a part.
.PHONY: test-console
test-console: build $(WEB_PACKAGES)
	$(WEB_TOOLS) playwright test $(PLAYWRIGHT_FLAGS)
