"""Calls the Python package as ExecuTorch does, and reads the files with Python's own parsers."""

from __future__ import annotations

import ast
import contextlib
import csv
import io
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock
from xml.etree import ElementTree

from ethosu.vela import vela

# Generated: a convolution, a RELU and a pool, as ExecuTorch spells them.
MODEL = Path(__file__).with_name("conv_relu_pool.tosa")


def read_array(archive: zipfile.ZipFile, key: str) -> tuple[dict[str, Any], bytes]:
    header, _, data = archive.read(key + ".npy")[10:].partition(b"\n")
    return ast.literal_eval(header.decode()), data


class PackageTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.model = Path(shutil.copy(MODEL, self.folder / "out.tosa"))

    def compile(self, options: str) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            self.assertEqual(vela.main([*options.split(), f"--output-dir={self.folder}/output", self.model]), 0)
        return output.getvalue()

    def test_executorch_finds_its_arrays(self) -> None:
        for target in (
            "--accelerator-config=ethos-u55-128 --system-config=Ethos_U55_High_End_Embedded --memory-mode=Shared_Sram",
            "--accelerator-config=ethos-u85-128 --system-config=Ethos_U85_SYS_DRAM_Mid --memory-mode=Sram_Only",
        ):
            self.compile(f"{target} --config=Arm/vela.ini --output-format=raw --debug-force-regor --verbose-all")
            with zipfile.ZipFile(self.folder / "output" / "out_vela.npz") as archive:
                self.assertIsNone(archive.testzip())
                self.assertEqual(read_array(archive, "cmd_data")[1][:4], b"COP1")
                header, weights = read_array(archive, "weight_data")
                self.assertEqual(header["descr"], f"|S{len(weights)}")
                shapes = {"scratch_shape": (1,), "input_shape": (1, 6), "output_shape": (1, 6)}
                for side in ("input", "output"):
                    shapes.update({f"{side}_{key}": (1,) for key in ("elem_size", "offset", "region")})
                for key, shape in shapes.items():
                    header, _ = read_array(archive, key)
                    self.assertEqual((header["descr"], header["shape"]), ("<i8", shape), key)

    def test_a_missed_sram_target_reaches_a_redirected_output(self) -> None:
        self.assertIn("Warning: SRAM target for arena memory area exceeded.", self.compile("--arena-cache-size 64"))

    def test_layers_add_up_and_lead_back_to_the_model(self) -> None:
        self.compile("--verbose-performance --enable-debug-db")
        output = self.folder / "output"
        (summary,) = csv.DictReader(next(output.glob("out_summary_*.csv")).read_text().splitlines())
        layers = list(csv.DictReader((output / "out_per-layer.csv").read_text().splitlines()))
        self.assertEqual(sum(int(layer["Op Cycles"]) for layer in layers), int(summary["cycles_total"]))
        tables = {
            table.attrib["name"]: list(csv.DictReader((table.text or "").splitlines()))
            for table in ElementTree.parse(output / "out_debug.xml").getroot()
        }
        optimised = (tables["optimised"][int(command["optimised_id"])] for command in tables["queue"])
        self.assertIn("Conv2D", [tables["source"][int(row["source_id"])]["operator"] for row in optimised])

    def test_a_name_stays_text_in_the_debug_database(self) -> None:
        self.model = self.model.rename(self.folder / "a&b <\"é'>.tosa")
        self.compile("--enable-debug-db")
        (database,) = (self.folder / "output").glob("*_debug.xml")
        self.assertIn(self.model.stem, ElementTree.parse(database).getroot().attrib["source"])

    def test_a_failure_raises_with_its_cause(self) -> None:
        self.model.write_bytes(b"")
        with self.assertRaisesRegex(vela.VelaError, "empty"):
            self.compile("")
        with mock.patch.dict(os.environ, CARINA_VELA=str(self.folder / "absent")):
            self.assertRaisesRegex(vela.VelaError, "set CARINA_VELA", self.compile, "")

    def test_the_command_gives_a_status_and_no_traceback(self) -> None:
        words = [sys.executable, "-B", "-m", "ethosu.vela", "--optimise", "Speed", str(self.model)]
        result = subprocess.run(words, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 2)
        self.assertRegex(result.stderr, r"^error: --optimise: [^\n]*\n$")


if __name__ == "__main__":
    unittest.main()
