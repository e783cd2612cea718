PYTHON ?= python3
BIN := .venv/bin
# Debian's names for what the tests run: a Redis server, a browser, Prometheus and a GL library.
PACKAGES := redis-server chromium prometheus libosmesa6

.PHONY: demo test lint programs

demo: .venv/installed
	$(BIN)/rayward train CartPole-v1 --teacher oracle --labels 200

test: lint programs
	@# Where Python is told to keep no bytecode, each of the tests' processes would compile the source anew.
	$(BIN)/python -m compileall -q rayward* actors labeling learner replay_server reward_model
	$(ISOLATE) $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

programs:
	@command -v redis-server >/dev/null && command -v chromium >/dev/null && command -v prometheus >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq --no-install-recommends $(PACKAGES); } \
	|| echo "Install $(PACKAGES), or the tests that need them are skipped."

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' \
	|| { echo "Rayward needs Python 3.11 to 3.14, and $(PYTHON) is $$($(PYTHON) -V 2>&1). Try: make PYTHON=python3.12 $(MAKECMDGOALS)"; exit 1; }
	@echo "Installing into .venv. On Linux the first time downloads about 3 GB, most of it torch's CUDA libraries."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	@# Meta-World pins an older MuJoCo than dm_control takes, and runs on the newer one too.
	$(BIN)/pip install -q -c constraints.txt --no-deps metaworld
	touch $@
