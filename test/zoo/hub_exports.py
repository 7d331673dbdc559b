"""Exports Hugging Face models with Optimum, at its stock settings."""

import os
import subprocess
import sys
from pathlib import Path

from test.zoo.published import kept, unpack

OLDER_TRANSFORMERS = ("transformers==4.57.6", "huggingface_hub==0.36.2", "tokenizers==0.22.2")
# Optimum needs an older transformers than the environment's, so it runs in a process of its own.
_OPTIMUM = ("optimum-onnx==0.1.0", "optimum==2.1.0", *OLDER_TRANSFORMERS)
_EXPORT = """
import sys
from optimum.exporters.onnx import main_export
main_export(*sys.argv[1:], dtype="fp32", library_name="transformers", do_validation=False)
"""


def optimum_packages(folder: Path) -> Path:
    """Gives what to put first on the PYTHONPATH of a process that uses Optimum."""
    return unpack(folder / "optimum-0.1.0", *_OPTIMUM)


def optimum_export(repository: str, task: str, folder: Path) -> Path:
    """Gives the folder of ONNX files, configuration and tokenizer, writing it if it is missing."""

    def write(draft: Path) -> None:
        env = os.environ | {"PYTHONPATH": str(optimum_packages(folder))}
        command = [sys.executable, "-W", "ignore", "-c", _EXPORT, repository, str(draft), task]
        subprocess.run(command, env=env, check=True)

    return kept(folder / repository.rpartition("/")[2], write)
