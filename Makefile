PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test

# Without a screen the demo writes its result to a new folder.
demo: $(INSTALLED)
	@if [ "$$(uname)" != Linux ] || [ -n "$$DISPLAY$$WAYLAND_DISPLAY" ]; then \
		.ci/system-packages || true; $(BIN)/edgerefine demo; \
	else \
		$(BIN)/edgerefine demo --out "demo-run-$$(date +%Y%m%d-%H%M%S)"; \
	fi

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	.ci/system-packages xvfb xauth
	OMP_NUM_THREADS=1 $(if $(filter Linux,$(shell uname)),xvfb-run -a -s "-screen 0 1366x768x24") \
		$(BIN)/pytest --numprocesses 2 --dist loadfile

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[test]"
	touch $@
