# Needs only Go, make, and micromamba, mamba or conda. The rest is installed into a cache folder on first use.

export CGO_ENABLED := 0
STACK := go run ./internal/dev/cmd/stack
BIN := $(CURDIR)/lakegate
# golangci-lint runs vet. The compiler and the linker are faster if they collect garbage less often; the tests keep Go's default.
GO_TEST := GOGC=400 go test -exec 'env -u GOGC' -vet=off -count=1 -timeout=30m
# The tag keeps Pebble on the zstd that the released binary has. With cgo it would compile a C library instead.
RACE := -race -tags pebblegozstd

.PHONY: help build demo test-quick test test-go test-python test-system test-versions race fuzz lint lint-go lint-python lint-shell bench soak release stack prepare servers need-go need-conda need-system

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: need-go ## build ./lakegate, one static binary
	go build -o lakegate ./cmd/lakegate

demo: need-conda ## run the whole path on local servers; KEEP=1 leaves them up
	@echo "The first run installs the servers and compiles lakegate, which takes a few minutes."
	@$(MAKE) --no-print-directory prepare TOOLS=--demo
	@LAKEGATE_BIN="$(BIN)" go run ./internal/dev/cmd/demo $(if $(filter-out 0,$(KEEP)),--keep)

test-quick: need-go ## run the Go tests that need no server
	go test ./...

# Python goes first: it leaves a core idle, on which CI's linter compiles the Go tests.
test: prepare ## run the quick and the integration tests, in Go and Python; on a new stack unless LAKEGATE_STACK is set
	@$(STACK) run -- $(MAKE) --no-print-directory --keep-going test-python test-go

# The slowest packages start first, so that none of them runs alone at the end.
test-go: need-go
	LAKEGATE_BIN="$(BIN)" $(GO_TEST) -tags integration $(or $(PACKAGES),./bridge ./cmd/... ./internal/dev/... ./gateway ./...)

test-python: need-go
	bin=$$($(STACK) bin python) && LAKEGATE_BIN="$(BIN)" "$$bin/python" -m pytest notebooks

# A build tag only adds tests, so the others in the same packages are left out by name.
test-system: need-system prepare ## run the tests that need Chromium, promtool, systemd, PgBouncer or user namespaces
	@files=$$(grep -rlx --include='*_test.go' '//go:build system' .) && \
	tests=$$(sed -nE 's/^func (Test[A-Za-z0-9_]+)\(t .*/\1/p' $$files | paste -sd '|' -) && \
	packages=$$(for file in $$files; do dirname "$$file"; done | sort -u) && \
	LAKEGATE_BIN="$(BIN)" $(STACK) run -- env $(GO_TEST) -tags integration,system -run "^($$tests)\$$" $$packages

test-versions: prepare ## run the tests on Spark 3.5 and 4.0, Trino 434 and Keycloak
	@LAKEGATE_BIN="$(BIN)" $(STACK) run -- env $(GO_TEST) -tags integration,versions ./internal/dev/versions

# The CLI's tests start many processes, and each would sleep for a second before it exits.
race: need-go ## run the quick tests under the race detector, which needs a C compiler; PACKAGES=./bridge/... picks
	CGO_ENABLED=1 GORACE="halt_on_error=1 atexit_sleep_ms=0" $(GO_TEST) $(RACE) $(or $(PACKAGES),./...)

# A count, since before Go 1.27 a time's end may be reported as a failure (go.dev/issue/75804). Minimizing would take most of the run.
fuzz: need-go ## give each fuzz target 300,000 inputs, or FOR=1000x or FOR=10m
	@git grep -oE '^func Fuzz\w+' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		echo "$$target in $$file"; go test -vet=off -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(or $(FOR),300000x) -fuzzminimizetime=100x "./$$(dirname "$$file")" || exit; \
	done

lint: lint-go lint-python lint-shell ## run golangci-lint, ruff, mypy and shellcheck

# The linter's cache holds absolute paths, so a cache that checkouts share reports findings in another's files.
lint-go: need-go
	bin=$$($(STACK) bin lint) && GOLANGCI_LINT_CACHE="$(CURDIR)/.lint_cache" "$$bin/golangci-lint" run --build-tags integration,system,versions $(PACKAGES)

lint-python: need-go
	bin=$$($(STACK) bin python) && "$$bin/ruff" check . && "$$bin/ruff" format --check . && cd notebooks && "$$bin/mypy" && PYTHONPATH=src "$$bin/lint-imports" --no-cache --no-logo

lint-shell: need-go
	bin=$$($(STACK) bin lint) && find .ci/run deploy internal -type f \( -name '*.sh' -o -path .ci/run \) -exec "$$bin/shellcheck" {} +

bench: prepare ## measure against the peers; ONLY=name,name picks, SIZE=0.1 is a trial run
	@LAKEGATE_BIN="$(BIN)" go run ./internal/dev/cmd/bench --only="$(ONLY)" --size="$(or $(SIZE),1)" $(if $(REPEATS),--repeats="$(REPEATS)" --long-repeats="$(REPEATS)")

soak: prepare ## break every server under load, on a stack of its own; FOR=2m is the short form, SEED=n repeats a run
	@LAKEGATE_BIN="$(BIN)" go run ./internal/dev/cmd/soak --for="$(or $(FOR),30m)" --seed="$(or $(SEED),0)"

release: need-conda ## fill dist/ with archives, the chart, the wheel and checksums; ARCHS=amd64 builds only that
	@go run ./internal/dev/cmd/release $(if $(ARCHS),--archs="$(ARCHS)")

stack: need-conda ## start the servers and print their variables; Ctrl-C stops them
	@$(STACK) up

# The servers download while the compiler runs.
prepare: need-conda
	@$(MAKE) --no-print-directory --jobs=2 servers build

servers:
	@$(STACK) install $(TOOLS)

need-system:
	@missing=$$(for c in promtool systemd-analyze systemd-sysusers pgbouncer unshare; do command -v $$c >/dev/null || printf ' %s' $$c; done); \
	{ command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null || missing="$$missing chromium"; \
	[ -z "$$missing" ] || { echo "make test-system needs these programs on the PATH:$$missing" >&2; \
	echo "On Debian they are in the packages chromium, prometheus, systemd, pgbouncer (in /usr/sbin) and util-linux. make test needs none of them." >&2; exit 1; }

need-conda: need-go
	@for c in micromamba mamba conda "$$MAMBA_EXE" "$$CONDA_EXE"; do command -v "$$c" >/dev/null && exit; done; \
	echo "micromamba, mamba or conda is needed to install the servers, and none is on the PATH. Get micromamba (one file, no root):" >&2; \
	echo "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2; exit 1

need-go:
	@command -v go >/dev/null || { echo "Go is needed and is not on the PATH. Get it from https://go.dev/doc/install" >&2; exit 1; }
