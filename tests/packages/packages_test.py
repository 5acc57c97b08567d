"""The packages and the CMake package, as a user meets them."""

import json
import os
import re
import shutil
import unittest

from user import BUILD, CHECKOUT, VADD, User

BARE = {"PATH": "/usr/bin:/bin"}


class Packages(User):
    def assert_works(self, prefix):
        vadd = shutil.copy(VADD, self.folder)
        run = prefix / "bin/glassgpu", "run", "--engine", "jit", "--verbose"
        said = self.do(*run, "env", "LD_DEBUG=files", vadd, env=BARE)
        self.assert_ran_on_the_jit(said)
        self.assertIn(f"{prefix}/lib/glassgpu/libglassgpu.so", said)
        self.assertNotIn(str(BUILD), said)
        self.assertIn("GPU 0", self.do(*run, "nvidia-smi", "-L", env=BARE))

        built = [path.relative_to(BUILD) for path in BUILD.glob("lib/**/*")]
        others = ["include/glassgpu/npu.h", "share/man/man1/glassgpu.1"]
        for name in [*built, *others]:
            self.assertTrue((prefix / name).exists() or "__pycache__" in str(name), name)
        programs = [path for path in prefix.glob("[bl]i[nb]/**/*") if path.is_file()]
        programs = [path for path in programs if path.read_bytes()[:4] == b"\x7fELF"]
        paths = re.findall(r"(?:RUN|R)PATH.*\[(.*)\]", self.do("readelf", "-d", *programs))
        for folder in ":".join(paths).split(":"):
            self.assertRegex(folder, r"^(\$ORIGIN|$)")

    @unittest.skipUnless(shutil.which("dpkg-deb"), "needs Debian's tools")
    def test_deb(self):
        package = self.pack(
            "DEB", "glassgpu_*_amd64.deb", "-D", "CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF"
        )
        self.do("dpkg-deb", "--extract", package, "root")
        self.assert_works(self.folder / "root/usr")

    def test_tarball_and_find_package(self):
        self.do("tar", "xf", self.pack("TGZ", "glassgpu-*.tar.gz"))
        (unpacked,) = self.folder.glob("glassgpu-*/")
        prefix = unpacked.rename(self.folder / "moved")
        self.configure(f"-DCMAKE_PREFIX_PATH={prefix}", f"-DVADD={VADD}")
        self.assert_tests_run()
        self.assert_works(prefix)

    def test_fetch_content_adds_nothing_but_the_product(self):
        """slow_test.py builds and runs it too."""
        self.configure("-GNinja", self.make_repository(), f"-DVADD={VADD}")
        tests = json.loads(self.do("ctest", "--test-dir", "build", "--show-only=json-v1"))["tests"]
        self.assertEqual({test["name"] for test in tests}, {"vadd", "script", "found"})
        self.do("ninja", "-C", "build", next(self.targets("build", "glassgpu-product-configure")))
        product = "build/_deps/glassgpu-build/product"
        self.assertTrue(any(self.targets(product, "bin/glassgpu")))
        self.assertEqual([*self.targets(product, "^(tests|examples|bench)/")], [])

    def targets(self, folder, pattern):
        listed = self.do("ninja", "-C", folder, "-t", "targets", "all").splitlines()
        names = (line.rpartition(": ")[0] for line in listed)
        return (name for name in names if re.search(pattern, name))


class Help(User):
    """The manual page and the completion follow --help."""

    def options(self):
        glassgpu = os.environ["GLASSGPU"]
        commands = re.findall(r"^  (\w+) ", self.do(glassgpu, "--help"), re.MULTILINE)
        self.assertIn("run", commands)
        pattern = re.compile(r"^  (?:-\w, )?(--[\w-]+)", re.MULTILINE)
        return {name: pattern.findall(self.do(glassgpu, name, "--help")) for name in commands}

    def test_manual_page(self):
        page = (BUILD / "packaging/glassgpu.1").read_text().replace(r"\-", "-")
        sections = dict(re.findall(r"\.SS glassgpu (\w+)\n(.*?)(?=\n\.S[SH] )", page, re.DOTALL))
        for command, options in self.options().items():
            found = re.findall(r"\.TP\n\.B (?:-\w, )?(--[\w-]+).*\n[^.\n]", sections[command])
            self.assertEqual(found, [option for option in options if option != "--help"])

    def complete(self, *words):
        script = """source "$0"; COMP_WORDS=("$GLASSGPU" "$@"); COMP_CWORD=$#
            _glassgpu; echo "${COMPREPLY[@]}" """
        return self.do("bash", "-c", script, CHECKOUT / "packaging/completion.bash", *words).split()

    def test_bash_completion(self):
        options = self.options()
        self.assertEqual(self.complete(""), [*options, "--help", "--version"])
        for command in options:
            self.assertEqual(self.complete(command, "--"), options[command])
        self.assertEqual(self.complete("run", "--engine", ""), ["auto", "interp", "jit"])
        self.assertEqual(self.complete("run", "--threads", "2", "--gpu", "=", "h1"), ["h100"])
        self.assertIn("ctest", self.complete("run", "--verbose", "ctes"))
        self.assertEqual(self.complete("run", "--gpu", "h100", "./vadd", "--e"), [])


if __name__ == "__main__":
    unittest.main()
