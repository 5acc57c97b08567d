"""Many processes at once, under Open MPI."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

GLASSGPU = os.environ["GLASSGPU"]
STENCIL = [Path(os.environ["GLASSGPU_BUILD"]) / "tests/mpi/stencil", "70"]
RANKS = 3
# On this machine alone, in a container too, and with fewer cores than ranks.
MPIRUN = f"mpirun -n {RANKS} --allow-run-as-root --oversubscribe --bind-to none".split()
MPIRUN += "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo".split()


class Processes(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def do(self, *command):
        environment = os.environ | {"XDG_CACHE_HOME": str(self.folder / "cache")}
        result = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120
        )
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result

    def test_ranks_share_the_kernel_cache(self):
        run = GLASSGPU, "run", "--engine", "jit", "--verbose", "--devices", str(RANKS)
        first = self.do(*run, *MPIRUN, *STENCIL)
        self.assertEqual(first.stdout, "stencil 70: right\n")
        self.assertNotIn("stays on the interpreter", first.stderr)
        self.assertEqual(sum(path.is_file() for path in (self.folder / "cache").rglob("*")), 1)
        second = self.do(*MPIRUN, *run, *STENCIL)
        self.assertEqual(second.stdout, "stencil 70: right\n")
        self.assertEqual(second.stderr.count("cache"), RANKS, second.stderr)


if __name__ == "__main__":
    unittest.main()
