"""Uses the package as a notebook does, from the checkout or from a wheel, with the programs on the PATH."""

import contextlib
import os
import pickle
import shutil
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy

import carina

U55 = "ethos-u55-128"


def command(*words):
    return subprocess.run(["carina", *words], check=True, capture_output=True, text=True).stdout


def rows_of(result):
    page = ElementTree.fromstring(f"<div>{result._repr_html_()}</div>")
    return [[cell.text for cell in row] for row in page.iter("tr")]


@contextlib.contextmanager
def running_server():
    words = "carina-server --listen 127.0.0.1:0 --http 127.0.0.1:0 --cache-dir cache --log-level error".split()
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[2]
        finally:
            server.kill()


class ApiTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, folder)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder)
        self.model = carina.example()
        Path("model.tflite").write_bytes(self.model)
        self.result = carina.compile("model.tflite", accelerator=U55)
        (edge,) = carina.inspect(self.model)["inputs"]
        self.image = numpy.random.default_rng(1).integers(-128, 128, edge["shape"], dtype=edge["type"])

    def test_a_path_and_bytes_give_the_file_of_the_command(self):
        command("compile", "model.tflite", "-o", "command.tflite", "-a", U55)
        self.result.save("saved.tflite")
        self.assertEqual(Path("saved.tflite").read_bytes(), Path("command.tflite").read_bytes())
        odd_path = shutil.copy("model.tflite", "-o $é 模型.tflite")
        for model in (self.model, bytearray(self.model), odd_path, Path(odd_path)):
            self.assertEqual(carina.compile(model, accelerator=U55).artifact, self.result.artifact)

    def test_the_report_holds_numbers(self):
        report = self.result.report
        self.assertGreater(report["cycles"], 0)
        self.assertEqual(sum(layer["cycles"] for layer in report["layers"]), report["cycles"])
        self.assertEqual(report["artifact_bytes"], len(self.result.artifact))

    def test_keywords_are_options(self):
        with self.assertWarnsRegex(carina.CarinaWarning, "stays on the CPU"):
            report = carina.compile(
                self.model,
                arena_cache_size=1 << 20,
                cpu_operator=["SOFTMAX", "CONV_2D"],
                advisory_budget=True,
                allow_inexact=False,
                memory_mode=None,
                header=Path("model.h"),
            ).report
        self.assertEqual(report["target"]["sram_budget_bytes"], 1 << 20)
        self.assertEqual({note["type"] for note in report["cpu_operators"]}, {"SOFTMAX", "CONV_2D"})
        self.assertIn("MODEL_ARENA_BYTES", Path("model.h").read_text())

    def test_an_artifact_keeps_its_format(self):
        raw = carina.compile(self.model, accelerator=U55, format="npz")
        self.assertEqual(carina.compile(self.model, accelerator=U55, output="raw.npz").artifact, raw.artifact)
        self.assertIn("cmd_data", numpy.load("raw.npz").files)
        self.assertRaisesRegex(carina.UsageError, "output='other.npz'", self.result.save, "other.npz")
        self.assertFalse(Path("other.npz").exists())

    def test_run_gives_the_arrays_of_the_command(self):
        self.result.save("npu.tflite")
        self.image.tofile("image.bin")
        command("run", "npu.tflite", "--input", "image.bin", "--output", "scores.npy")
        expected = numpy.load("scores.npy")
        for inputs in ([self.image], self.image, [numpy.asfortranarray(self.image)], ["image.bin"]):
            (scores,) = carina.run(self.result.artifact, inputs)
            self.assertEqual((scores.dtype, scores.tolist()), (expected.dtype, expected.tolist()))
        first, second = carina.run(self.result, [numpy.full_like(self.image, -128), self.image])
        self.assertEqual(second.tolist(), expected.tolist())
        self.assertNotEqual(first.tolist(), expected.tolist())

    def test_a_wrong_array_is_named(self):
        with self.assertRaisesRegex(carina.InputError, r"^inputs\[0\]: .*store round"):
            carina.run(self.result, [self.image.astype("float32")])

    def test_verify_raises_for_a_damaged_artifact(self):
        self.assertEqual(carina.verify(self.model, self.result, [self.image])["inferences"], 1)
        damaged = self.result.artifact.replace(b"COP1", b"COP9")
        with self.assertRaisesRegex(carina.VerificationError, "^artifact breaks the rule 'payload'") as caught:
            carina.verify(self.model, damaged)
        self.assertFalse(caught.exception.report["passed"])

    def test_inspect_judges_a_board(self):
        self.assertEqual(carina.inspect(self.result)["accelerator"], U55)
        self.assertRaisesRegex(carina.InputError, "will not run", carina.inspect, self.result, board="openmv-hp")

    def test_sweep_finds_the_smallest_or_none(self):
        sweep = carina.sweep(self.model, accelerator=["u55-256", "u55-128"], max_sram="1MiB")
        self.assertEqual(sweep.smallest["name"], U55)
        sweep = carina.sweep(self.model, accelerator="u55", max_flash=100)
        self.assertIsNone(sweep.smallest)
        self.assertEqual(len(sweep["results"]), 4)
        self.assertRaisesRegex(carina.InputError, "empty", carina.sweep, b"")

    def test_each_failure_has_its_exception_and_sentence(self):
        self.assertRaisesRegex(carina.InputError, "^cannot read absent.tflite", carina.compile, "absent.tflite")
        self.assertRaisesRegex(carina.UsageError, "did you mean --max-sram", carina.compile, self.model, max_srm=1)
        self.assertRaisesRegex(
            carina.BudgetError, r"\d+ bytes", carina.compile, self.model, arena_cache_size=64, board="openmv-hp"
        )
        self.assertRaisesRegex(TypeError, "path or bytes, not int", carina.compile, 7)
        with self.assertRaises(carina.BudgetError) as caught:
            carina.compile(self.model, accelerator=U55, max_flash=100)
        # As from a process pool.
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).report["cycles"], self.result.report["cycles"])

    def test_a_warning_points_at_the_caller(self):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            carina.compile(self.model, accelerator=U55, arena_cache_size=64, advisory_budget=True)
        self.assertEqual({(each.category, each.filename) for each in caught}, {(carina.CarinaWarning, __file__)})

    def test_a_server_gives_the_same_bytes(self):
        with running_server() as server:
            for is_repeat in (False, True):
                result = carina.compile(self.model, accelerator=U55, server=server, label={"size": "small"})
                self.assertEqual((result.artifact, result.report["cache_hit"]), (self.result.artifact, is_repeat))
        self.assertRaisesRegex(carina.ServerError, "unavailable", carina.compile, self.model, server=server)

    def test_tables_show_figures_and_keep_names_as_text(self):
        name = "<b>&'\"</b>"
        self.result.report["layers"][0]["name"] = name
        rows = rows_of(self.result)
        self.assertIn(f"{self.result.report['cycles']:,}", rows[1])
        self.assertIn(name, rows[3])
        self.assertIn(["accelerator", U55], rows_of(carina.inspect(self.result)))
        rows = rows_of(carina.sweep(self.model, accelerator=U55, arena_cache_size=["1KiB", "1MiB"]))
        self.assertEqual([row[-1] == "ok" for row in rows[1:]], [False, True])
        self.assertLess(len(repr(self.result)), 200)

    def test_a_table_says_when_its_latency_leaves_an_operator_out(self):
        self.assertEqual(rows_of(self.result)[1][2], f"{1000 * self.result.report['latency_seconds']:.4g}")
        self.result.report["time"] = {"total_seconds": 0.005, "untimed_operators": 1}
        self.assertEqual(rows_of(self.result)[1][2], "at least 5")

    def test_a_compiled_model_passes_through(self):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", carina.CarinaWarning)
            again = carina.compile(self.result, accelerator=U55)
        self.assertEqual(again.artifact, self.result.artifact)
        self.assertEqual(rows_of(again)[1][0], U55)


if __name__ == "__main__":
    unittest.main()
