# Each target installs what it needs into .venv, at the versions in constraints.txt.
# In an activated conda environment made from environment.yml, that is used instead.
PYTHON ?= python3
STUDY ?=
BENCH ?= run large_table report_speed logs history_speed

HAS_TOOLS := import importlib.util as u; assert u.find_spec("msgspec") and u.find_spec("seaborn") and u.find_spec("nbclient") and u.find_spec("moto")
ifeq ($(shell [ -n "$$CONDA_PREFIX" ] && "$$CONDA_PREFIX/bin/python" -c '$(HAS_TOOLS)' 2>/dev/null && echo yes),yes)
PY := "$(CONDA_PREFIX)/bin/python"
needs =
export PYTHONPATH := $(CURDIR)
else
PY := .venv/bin/python
needs = .venv/has-$(1)
endif

.PHONY: help demo fetch lab notebooks test lint figures findings bench test-s3 test-lowest lock ruby-lab record
.PRECIOUS: .venv/has-%

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' Makefile

demo: $(call needs,core) ## Compare two batches of real Redmine runs
	$(PY) -m rbstats compare data/demo/interpreter.json data/demo/yjit.json --paired-by block

fetch: $(call needs,core) ## Verify and unpack the studies into data/fetched
	@$(PY) -m rbstats fetch

lab: $(call needs,notebooks) fetch ## Open the notebooks in JupyterLab
	$(PY) -m jupyterlab notebooks/01-start-here.ipynb --notebook-dir=. $(LAB_OPTIONS)

notebooks: $(call needs,notebooks) fetch ## Execute every notebook in place
	$(PY) notebooks/execute.py

test: $(call needs,test) ## Run the tests
	$(PY) -m pytest -q -n auto

lint: .venv/has-lint ## Run ruff and mypy
	.venv/bin/ruff format --check --quiet .
	.venv/bin/ruff check --quiet .
	.venv/bin/mypy

figures: fetch ## Redraw the figures of the README and the gallery
	$(PY) docs/draw_figures.py

findings: $(call needs,core) ## Write docs/findings.md from the catalogue
	$(PY) docs/write_findings.py

bench: $(call needs,bench) ## Time rbstats on simulated files, beside plain scripts and peers
	@missed=0; for name in $(BENCH); do \
		printf '\n== %s\n' $$name; $(PY) benchmarks/$$name.py || missed=1; done; exit $$missed

test-s3: $(call needs,test) .lab/seaweedfs/bin/weed ## Publish and fetch through a real S3 server (needs micromamba)
	RBSTATS_WEED="$(CURDIR)/.lab/seaweedfs/bin/weed" $(PY) -m pytest -q tests/data_sets/real_s3.py

test-lowest: .venv/has-lint ## Run the tests on the lowest versions that pyproject.toml allows
	.venv/bin/uv venv -q --clear --python .venv/bin/python .venv-lowest
	.venv/bin/uv pip install -q --python .venv-lowest --resolution lowest-direct -e '.[test]'
	.venv-lowest/bin/python -m pytest -q -n auto

lock: .venv/has-lint ## Choose the newest versions for constraints.txt
	.venv/bin/uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 \
		--upgrade --no-header --no-annotate -o constraints.txt

ruby-lab: ## Install the Rubies, servers and Redmine that the studies measure (Debian 12)
	data/lab/install
	data/lab/history/install

record: $(call needs,core) ## Record a study again, as in STUDY=allocators
	@$(PY) data/lab/record.py $(STUDY)

.venv/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rbstats needs Python 3.11 or later: make PYTHON=python3.11")'
	@$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/has-%: pyproject.toml constraints.txt | .venv/bin/python
	@echo "Installing into .venv ($*)..." >&2
	@.venv/bin/python -m pip install -q --disable-pip-version-check -c constraints.txt \
		-e '.$(if $(filter core,$*),,[$*])'
	@touch $@

.lab/seaweedfs/bin/weed:
	micromamba create -qy -p "$(CURDIR)/.lab/seaweedfs" -c conda-forge --override-channels seaweedfs
