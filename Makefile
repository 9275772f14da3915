# Each target sets up what it needs. See docs/reference/development.md.

VENV = .venv
BENCHMARKS = learning solver commands page features classroom room export figures stalls
DEV_PLATFORMS = x86_64-pc-windows-msvc aarch64-apple-darwin aarch64-manylinux_2_28
RUN_PLATFORMS = $(DEV_PLATFORMS) x86_64-apple-darwin
ARGS =

PYTHON_VERSION := $(shell cat .python-version)
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses auto --dist loadfile
LOCKS := .ci/locks
NODE_BIN := .ci/node_modules/.bin
LOCKED_UV := .tools/bin/uv
UV := $(if $(shell command -v uv 2>/dev/null),uv,$(LOCKED_UV))
INSTALL := $(UV) pip install --python $(BIN)/python
COMPILE := $(LOCKED_UV) pip compile --quiet --universal --python-version $(PYTHON_VERSION) --generate-hashes \
	--custom-compile-command "make lock"

# The solver's matrices are too small to gain from threads.
export OPENBLAS_NUM_THREADS := 1
export BROWSERSLIST_CONFIG := $(CURDIR)/.ci/browserslist

.PHONY: run test test-fast lint bench docs lock platforms chromium
.DELETE_ON_ERROR:

run: $(VENV)/.run
	$(BIN)/gridq serve $(ARGS)

test: $(VENV)/.dev chromium
	$(PYTEST) $(ARGS)

test-fast: $(VENV)/.dev
	$(PYTEST) -m "not slow" $(ARGS)

lint: $(VENV)/.dev $(NODE_BIN)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo .ci/imports.toml
	$(NODE_BIN)/biome lint --config-path .ci --error-on-warnings static/*/*.js
	$(NODE_BIN)/tsc --project .ci
	$(NODE_BIN)/eslint --config .ci/eslint.config.mjs static/*/*.js
	$(NODE_BIN)/stylelint --config .ci/stylelint.config.mjs "static/**/*.css"

bench: $(VENV)/.dev chromium
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict --config-file docs/website/mkdocs.yml $(ARGS)

# dev.txt comes first, since a development tool may cap a runtime package, as marimo does Pygments.
lock: $(LOCKED_UV)
	$(COMPILE) $(ARGS) --group setup -o $(LOCKS)/setup.txt
	$(COMPILE) $(ARGS) pyproject.toml --group dev -c $(LOCKS)/setup.txt -o $(LOCKS)/dev.txt
	$(COMPILE) $(ARGS) pyproject.toml -c $(LOCKS)/dev.txt -o $(LOCKS)/run.txt

# Checks that the locked packages have wheels for other platforms. It installs nothing.
platforms: $(LOCKED_UV)
	for pair in $(RUN_PLATFORMS:%=run:%) $(DEV_PLATFORMS:%=dev:%); do \
		lock=$${pair%:*}.txt platform=$${pair#*:}; echo "$$lock on $$platform"; \
		$(LOCKED_UV) pip install --quiet --dry-run --target .tools/nowhere --only-binary :all: --require-hashes \
			--python-platform $$platform --python-version $(PYTHON_VERSION) -r $(LOCKS)/$$lock || exit; \
	done

# Playwright's own, if the machine has none. Should that fail too, the tests say so.
chromium: $(VENV)/.dev
	@[ -n "$$GRIDQ_CHROMIUM$$(command -v chromium || command -v chromium-browser || command -v google-chrome)" ] \
		|| $(BIN)/playwright install --only-shell chromium || true

$(LOCKED_UV): $(LOCKS)/setup.txt
	"$(or $(PYTHON),python3)" .ci/with_pip.py install --quiet --upgrade --target .tools -r $<
	touch $@

$(BIN)/python: | $(filter $(LOCKED_UV),$(UV))
	$(UV) venv $(if $(PYTHON),--python "$(PYTHON)") $(VENV)

$(VENV)/.run: pyproject.toml $(LOCKS)/run.txt | $(BIN)/python $(filter $(LOCKED_UV),$(UV))
	$(INSTALL) --require-hashes -r $(LOCKS)/run.txt
	$(INSTALL) --no-deps --build-constraints $(LOCKS)/setup.txt --editable .
	touch $@

$(VENV)/.dev: $(LOCKS)/dev.txt | $(VENV)/.run $(filter $(LOCKED_UV),$(UV))
	$(INSTALL) --require-hashes -r $<
	touch $@

$(NODE_BIN): .ci/package.json .ci/package-lock.json
	cd .ci && npm ci
	touch $@
