"""What pyproject.toml cannot say: the C libraries, and the folders that install inside the package."""

import os
import runpy
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit("llamacpp-ext does not support free-threaded Python. Install it with an ordinary build of Python.")

BUILD = runpy.run_path("build_native.py")
PLUGIN = Extension("llamacpp_ext.plugin", sources=[], py_limited_api=True)


class BuildWithPlugin(build_ext):
    """Builds the plugin beside the extensions, so that wheels and editable installs both have it."""

    def get_ext_filename(self, fullname: str) -> str:
        *package, name = fullname.split(".")
        return os.path.join(*package, BUILD["PLUGIN"]) if name == "plugin" else super().get_ext_filename(fullname)

    def build_extension(self, ext: Extension) -> None:
        if ext.name == PLUGIN.name:
            BUILD["build_plugin"](Path(self.get_ext_fullpath(ext.name)))
        else:
            super().build_extension(ext)


setup(
    packages=[
        *find_packages(include=["llamacpp_ext*"]),
        "llamacpp_ext.bridges",
        *(f"llamacpp_ext.bridges.{name}" for name in find_packages("bridges")),
        "llamacpp_ext.native",
    ],
    package_dir={"llamacpp_ext": "llamacpp_ext", "llamacpp_ext.bridges": "bridges", "llamacpp_ext.native": "native"},
    package_data={"llamacpp_ext": ["py.typed", "*.pyi"], "llamacpp_ext.native": ["**/*.c", "**/*.h"]},
    include_package_data=False,
    # Windows has no way to load a plugin into another program.
    ext_modules=[] if sys.platform == "win32" else [PLUGIN],
    cmdclass={"build_ext": BuildWithPlugin},
    cffi_modules=[f"build_native.py:{name}" for name in ("core", "automata")],
    options={"bdist_wheel": {"py_limited_api": "cp310"}, "build_ext": {"parallel": os.cpu_count() or 1}},
)
