"""A model's alarms and intervals, and its estimate with no labels beside NannyML's.

python -m benchmarks.model
python -m venv .venv/nannyml && .venv/nannyml/bin/pip install nannyml==0.13.1 statsmodels
python -m benchmarks.model --nannyml .venv/nannyml/bin/python
"""

import argparse

from benchmarks.model import alarms, estimates

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--runs", type=int, default=400, help="of each case, each with a new reference")
parser.add_argument("--nannyml", metavar="PYTHON", help="compare estimates with NannyML's, in place of that")
asked = parser.parse_args()
if asked.nannyml:
    estimates.compare(asked.nannyml)
else:
    alarms.measure(asked.runs)
