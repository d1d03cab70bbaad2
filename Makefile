# Every target installs what is missing and builds first. CMakePresets.json has the builds.
PYTHON := .venv/bin/python
PYTEST := OMP_WAIT_POLICY=passive $(PYTHON) -m pytest -q -n auto
C_FILES = $(shell git ls-files --cached --others --exclude-standard '*.c' '*.cpp' '*.h' '*.hpp' '*.cu' '*.cuh')
# These are built against the installed package, so CMake has no commands for them.
DEPLOYED = $(filter examples/deploy/% benchmarks/deploy/% test/python/deploy/%,$(C_FILES))
PUBLIC_HEADERS := -Iinclude -isystem .venv/lib/python*/site-packages/tvm_ffi/include
# The kit is for Python 3.12. pyenv runs that version only when asked.
PYTHON_312 ?= PYENV_VERSION=3.12 python3.12
KIT_ENVIRONMENT := .cache/gpu-kit

.NOTPARALLEL:
.PHONY: build setup demo bench bench-full docs format lint tidy test test-quick test-full \
        test-random test-runtime-alone test-sanitizers test-threads test-wheel wheel \
        bench-deploy bench-gpu bench-models bench-relations bench-sampling bench-sparse bench-store bench-survey \
        gpu-kit gpu-quality test-gpu-kit

build: setup
	cmake --preset development --log-level=WARNING
	cmake --build --preset development

setup:
	@scripts/setup.sh

demo: build
	$(PYTHON) -m examples.demo $(ARGS)

bench bench-full: build
	@scripts/setup-dgl.sh
	$(PYTHON) -m benchmarks $(if $(filter bench-full,$@),--full) $(ARGS)

bench-deploy: build
	$(PYTHON) -m benchmarks.deploy $(ARGS)

bench-gpu: build
	$(PYTHON) -m benchmarks.gpu $(ARGS)

bench-models bench-survey: build
	$(PYTHON) -m benchmarks.models $(if $(filter bench-survey,$@),survey,training) $(ARGS)

bench-relations: build
	@scripts/setup-dgl.sh
	$(PYTHON) -m benchmarks.relations $(ARGS)

bench-sampling: build
	@scripts/setup-dgl.sh
	$(PYTHON) -m benchmarks.sampling $(ARGS)

bench-sparse: build
	$(PYTHON) -m benchmarks.sparse $(ARGS)

bench-store: build
	$(PYTHON) -m benchmarks.store $(ARGS)

gpu-quality: build
	$(PYTHON) -m benchmarks.gpu.quality $(ARGS)

gpu-kit: build
	rm -rf dist/gpu-kit
	$(PYTHON_312) -m pip wheel --no-deps --wheel-dir dist/gpu-kit/wheels .
	$(PYTHON_312) -m pip download --quiet --only-binary :all: --dest dist/gpu-kit/wheels pytest pytest-xdist safetensors
	$(PYTHON) -m scripts.gpu_kit.assemble dist/gpu-kit

wheel: setup
	rm -f dist/edgewise-*.whl
	$(PYTHON) -m pip wheel --no-deps --wheel-dir dist .

docs: build
	rm -rf build/site build/docs/xml
	cmake --build --preset development --target edgewise-docs
	doxygen docs/site/Doxyfile
	$(PYTHON) -m sphinx --quiet --fresh-env --fail-on-warning --conf-dir docs/site \
	  --doctree-dir build/docs/doctrees . build/site
	cp build/site/README.html build/site/index.html

format: setup
	@clang-format-22 -i $(C_FILES)
	$(PYTHON) -m ruff format

lint: setup
	@clang-format-22 --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	.venv/bin/lint-imports --no-cache --no-logo

tidy: build
	run-clang-tidy-22 -p build -quiet -hide-progress '^(?!.*/(\.venv|build)/)'
	for name in gat net; do \
	  build/bin/edgewise-compile test/python/deploy/stand_in.mlir --emit=folder --name=$$name -o build/tidy || exit; done
	clang-tidy-22 --quiet $(filter %.c,$(DEPLOYED)) -- -Ibuild/tidy -DWITHOUT_BLAS $(PUBLIC_HEADERS)
	clang-tidy-22 --quiet $(filter %.cpp,$(DEPLOYED)) -- -std=c++20 $(PUBLIC_HEADERS)
	clang-tidy-22 --quiet $(filter-out $(DEPLOYED),$(filter benchmarks/%,$(C_FILES))) -- \
	  -DSRC_WIDTHS=64, -DDST_WIDTHS=8, -DEDGE_WIDTHS=1, -DNODE_RESULTS=64, -DEDGE_RESULTS=1,
	clang-tidy-22 --quiet $(filter %.cu,$(C_FILES)) -- $$(cat runtime/cuda/kernel_flags.txt) $(PUBLIC_HEADERS)
	clang-tidy-22 --quiet lib/DeviceMath/DeviceMath.cpp -- --target=nvptx64-nvidia-cuda -std=c++20 -ffreestanding -I.

test-quick: build
	ctest --test-dir build --output-on-failure
	$(PYTEST)

test: lint tidy docs test-quick

test-full: test test-random test-runtime-alone test-sanitizers test-threads test-wheel test-gpu-kit

test-wheel: wheel
	$(PYTHON) -m pytest -q test/wheel/test_wheel.py

# All that the kit may assume, with an older PyTorch than the package asks for.
$(KIT_ENVIRONMENT)/installed:
	$(PYTHON_312) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile 'torch==2.11.*' 'torch-geometric==2.8.*'
	touch $@

test-gpu-kit: gpu-kit $(KIT_ENVIRONMENT)/installed
	$(PYTHON) -m pytest -q test/wheel/test_gpu_kit.py

test-random: build
	EDGEWISE_JIT_CYCLES=1000 build/bin/edgewise-jit-tests --gtest_filter='Jit.Cycles*'
	EDGEWISE_RANDOM_PROGRAMS=2000 EDGEWISE_SLOW=1 $(PYTEST)

# LLVM's inline allocators would poison memory that its uninstrumented libraries then hand out.
# It also replaces the signal stack, which the sanitizer would then try to free.
test-sanitizers: export ASAN_OPTIONS = allow_user_poisoning=0:use_sigaltstack=0
test-runtime-alone test-sanitizers: PRESET = $(if $(filter test-sanitizers,$@),sanitizers,runtime)
test-runtime-alone test-sanitizers: setup
	cmake --preset $(PRESET) --log-level=WARNING
	cmake --build --preset $(PRESET)
	ctest --test-dir build-$(PRESET) --output-on-failure

test-threads: setup
	cmake --preset threads --log-level=WARNING
	cmake --build --preset threads --target edgewise-runtime-tests
	build-threads/bin/edgewise-runtime-tests

-include test/fuzz/fuzz.mk
