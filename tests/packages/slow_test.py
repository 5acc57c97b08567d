"""What takes too long for `make test`: a second build, and the search for dependencies."""

import unittest

from user import CHECKOUT, User


class Slow(User):
    def test_dependencies(self):
        package = self.pack("DEB", "glassgpu_*_amd64.deb")
        needs = self.do("dpkg-deb", "--field", package, "Depends")
        for library in "libc6", "libglib2.0", "libllvm", "libopenblas0", "libelf", "libzstd":
            self.assertIn(library, needs)
        self.assertNotRegex(needs, "cuda|nvidia|-dev")

    def test_fetch_content(self):
        source = f"-DSOURCE={CHECKOUT}/examples/vadd.cu"
        self.configure(self.make_repository(), source, "-DCMAKE_BUILD_TYPE=Debug")
        self.do("cmake", "--build", "build")
        self.assert_tests_run()


if __name__ == "__main__":
    unittest.main()
