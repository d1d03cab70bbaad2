# docs/fuzzing.md is the manual.
.PHONY: fuzz test-fuzz

fuzz test-fuzz: build
	cmake --preset sanitizers --log-level=WARNING
	cmake --build --preset sanitizers --target edgewise-fuzzers
	$(PYTHON) test/fuzz/run.py $(if $(filter test-fuzz,$@),--minutes 1 --seed 1) $(ARGS)

test-full: test-fuzz
