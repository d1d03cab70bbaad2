# ruff: noqa: F821 (lit provides `config` and `lit_config`)
import os
from pathlib import Path

import lit.formats

build = Path(lit_config.params["build"])

config.name = "Edgewise"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(build / "test" / "lit")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), lit_config.params["llvm_tools"], os.environ["PATH"]]
)
config.substitutions.append(("%examples", str(Path(__file__).parents[2] / "examples")))
