"""Dumps each output of the operators' cases alone, as seeds for the fuzzer: seeds.py FOLDER

The fixtures' graphs hold dozens of operators, and take that many times as long to try.
"""

import hashlib
import sys
from itertools import cycle
from pathlib import Path

import megengine as mge
import operators
import quantized
from recording import USUAL_FORMS, dump


def dumps_of(case):
    inputs = case.runs[0]
    outputs = case.function(*map(mge.Tensor, inputs.values()))
    for name, options in zip(outputs, cycle((case.forms or USUAL_FORMS).values())):
        yield dump(lambda *x, name=name: {"y": case.function(*x)[name]}, inputs, **options)


def main():
    mge.set_default_device("xpux")
    mge.set_log_level("ERROR")
    for make_case in (operators.CASES | quantized.CASES).values():
        for file in dumps_of(make_case()):
            (Path(sys.argv[1]) / hashlib.sha1(file).hexdigest()).write_bytes(file)


if __name__ == "__main__":
    main()
