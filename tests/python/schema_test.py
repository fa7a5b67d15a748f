"""The package tells integers from text by their fields' names, so those names must stay apart."""

import re
import unittest
from pathlib import Path

from carina._program import INTEGER_FIELD, with_integers

SCHEMA = "".join(path.read_text() for path in (Path(__file__).parents[2] / "proto/carina/v1").glob("*.proto"))


class SchemaTest(unittest.TestCase):
    def test_the_pattern_takes_every_64_bit_integer_and_no_text(self):
        integers = re.findall(r"int64>? (\w+) = \d", SCHEMA)
        texts = re.findall(r"\b(?:string|bytes|[A-Z]\w+Type|Placement|Severity) (\w+) = \d", SCHEMA)
        self.assertIn("cycles", integers)
        self.assertIn("name", texts)
        self.assertEqual([name for name in integers if not INTEGER_FIELD.search(name)], [])
        self.assertEqual([name for name in texts if INTEGER_FIELD.search(name)], [])

    def test_names_and_labels_stay_text(self):
        message = {"layers": [{"name": "12", "cycles": "34"}], "labels": {"size": "large"}}
        self.assertEqual(with_integers(message), message | {"layers": [{"name": "12", "cycles": 34}]})


if __name__ == "__main__":
    unittest.main()
