"""With no --engine, the heavy examples reach the JIT, from an empty cache, and stay right."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

EXAMPLES = Path(os.environ["GLASSGPU_BUILD"], "examples")


class Auto(unittest.TestCase):
    def test_heavy_examples_are_compiled(self):
        for name in "sgemm", "nbody", "mandelbrot":
            with self.subTest(name), tempfile.TemporaryDirectory() as cache:
                # One worker, so that the interpreter cannot finish first on a large machine.
                command = [os.environ["GLASSGPU"], "run", "--verbose", "--threads", "1"]
                result = subprocess.run(
                    [*command, EXAMPLES / name],
                    env=os.environ | {"XDG_CACHE_HOME": cache},
                    capture_output=True,
                    text=True,
                )
                self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
                self.assertRegex(result.stdout, rf"{name} \d+: right\n$")
                self.assertRegex(result.stderr, rf"compiled .*{name}")


if __name__ == "__main__":
    unittest.main()
