"""`python -m ethosu.vela`."""

import sys

from ethosu.vela.vela import command

sys.exit(command())
