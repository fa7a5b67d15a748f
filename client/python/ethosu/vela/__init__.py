"""Carina under the name by which ExecuTorch and MLIA import Arm's Vela."""

# The version of Vela whose command line and files are provided.
__version__ = "5.1.0"
