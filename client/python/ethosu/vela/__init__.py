"""Carina under the name by which frameworks import Arm's Vela."""

# The version of Vela whose command line and files are provided.
__version__ = "5.1.0"
