"""Prints the program of one seed."""

import argparse

from .program import generate

parser = argparse.ArgumentParser(prog="python -m random_programs", description=__doc__)
parser.add_argument("seed", type=int)
print(generate(parser.parse_args().seed))
