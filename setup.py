"""What pyproject.toml cannot say: the C extensions, and the folders that install inside the package."""

from setuptools import find_packages, setup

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
    cffi_modules=[f"build_native.py:{name}" for name in ("core", "automata")],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
