# Everything that a target installs goes under .local/.
PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV := .local/venv/bin
CLUSTER := tools/cluster/cluster.sh
INSTALL := $(VENV)/python -m tools.install
IMAGES := $(VENV)/python -m tools.build_images
PYTEST := $(VENV)/pytest $(PYTEST_ARGS)
FRAMEWORK := tensorflow
DEMO := $(VENV)/python -m tools.demo --framework "$(FRAMEWORK)"
GENERATED := charts/*/values.schema.json charts/*/README.md

MAKEFLAGS += --no-print-directory
.SILENT:
.NOTPARALLEL:
.PHONY: help demo test e2e e2e-slow test-gpu lint bench generate lock images package cluster-up cluster-down cluster-check copies-check

help: ## List the targets
	awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: $(if $(KUBE_CONTEXT),,cluster-check) copies-check ## Train, capture, and print the verdict and its URL; takes FRAMEWORK, and KUBE_CONTEXT for your cluster
	$(DEMO) --stop
	$(if $(KUBE_CONTEXT),$(INSTALL) cli,$(MAKE) cluster-up)
	$(DEMO) $(if $(KUBE_CONTEXT),--context "$(KUBE_CONTEXT)")

test: copies-check ## Test the rendered charts and the hooks; no root, no cluster
	$(INSTALL) cli helm3 servers python39
	$(PYTEST) -q -n auto -m "not slow" tests/render tests/hooks

e2e: cluster-up ## Test both charts on the embedded cluster; UPGRADE_FROM=commit picks the release to upgrade from
	$(INSTALL) helm3 ingress python39
	$(IMAGES) --load
	$(PYTEST) -v -n 3 --dist loadgroup --durations 10 -m "not slow" tests/e2e

e2e-slow: cluster-up ## Test every framework and the rarer faults, and train through random faults; takes SEED and COUNT
	$(INSTALL) helm3
	$(IMAGES) --load
	$(IMAGES) --load pytorch pytorch-trainers
	$(PYTEST) -v -n 2 -m slow tests/hooks tests/e2e

test-gpu: ## Test the hooks on this machine's NVIDIA GPU, with the libraries of the python3 at hand; no cluster
	python3 -m pytest $(PYTEST_ARGS) -q -n 6 --maxschedchunk 1 tests/gpu

lint: copies-check ## Check style, types, shell scripts, the charts, and that generated files are current
	$(INSTALL) cli lint
	$(VENV)/ruff check .
	$(VENV)/ruff format --check .
	$(VENV)/mypy
	$(VENV)/lint-imports --no-cache --no-logo
	.local/bin/shellcheck .ci/run $(wildcard tools/cluster/*.sh charts/*/files/*.sh charts/*/files/gateway/*.sh)
	for chart in xprofiler tf-distributed; do .local/bin/helm lint --quiet charts/$$chart -f values/local/$$chart.yaml || exit; done
	before=$$(cksum $(GENERATED)); $(MAKE) generate; [ "$$before" = "$$(cksum $(GENERATED))" ] || \
		{ echo "The schemas or the values references were out of date: commit the new ones"; exit 1; }

bench: cluster-up ## Measure both charts against their baselines; BENCH="training jax" picks a part of tools/bench/
	$(IMAGES) --load
	$(IMAGES) --load pytorch pytorch-trainers
	$(VENV)/python -m tools.bench $(BENCH)

generate: .local/venv/installed ## Write each chart's schema, its values reference, its archives of the hooks and its copies of shared files
	$(INSTALL) lint
	$(VENV)/python -m tools.copies
	$(VENV)/python -m tools.schema
	.local/bin/helm-docs --chart-search-root charts --sort-values-order file --log-level warning

lock: .local/venv/installed ## Write each hash-locked requirements .txt from its .in
	for list in hooks/requirements/*.in images/*/*.in requirements/*.in; do \
		$(VENV)/uv pip compile -q --generate-hashes --no-header --no-annotate --python-version 3.11 \
			$$list -o $${list%.in}.txt || exit; done
	$(VENV)/python -m tools.lock hooks/requirements/*.txt

images: cluster-check .local/venv/installed ## Build images/ into .local/images/; takes BASE_IMAGE and TENSORFLOW_SPEC
	tools/cluster/host-packages.sh .local
	$(IMAGES) hooks trainer viewer

package: copies-check ## Build both charts and the hooks' wheel into dist/
	$(INSTALL) cli
	$(VENV)/python -m tools.package dist

cluster-up: cluster-check copies-check ## Start the embedded cluster, with the images that the demo needs
	$(INSTALL) cli cluster servers
	echo "==> Starting the embedded cluster"; start=$$(date +%s); \
		$(CLUSTER) up && echo "    done in $$(($$(date +%s) - start)) s"
	$(IMAGES) --load pause hooks $(FRAMEWORK) viewer nginx

cluster-down: ## Close the demo's URL, and stop the embedded cluster
	[ ! -e .local/demo/pid ] || $(VENV)/python -m tools.demo --stop
	$(CLUSTER) down

cluster-check:
	$(CLUSTER) check

# Whatever installs or tests a chart runs the chart's copies, so it must not start on stale ones.
copies-check: .local/venv/installed
	$(VENV)/python -m tools.copies --check

.local/venv/installed: requirements/dev.txt
	echo "==> Installing Python libraries into .local/venv"; start=$$(date +%s); \
		$(PYTHON) -m venv .local/venv && $(VENV)/pip install --quiet --require-hashes -r $< && \
		echo "    done in $$(($$(date +%s) - start)) s"
	touch $@
