"""The two cffi extensions, which are the core and the compiler's automaton algebra, and the llama-server plugin.

setuptools reads this file at install time. `python build_native.py core|automata|plugin` rebuilds one in place.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from cffi import FFI

FLAGS = ["/std:c11", "/O2"] if sys.platform == "win32" else ["-std=c11", "-O3", "-fvisibility=hidden"]
# The dot in the stem keeps tools from taking it for a Python module.
PLUGIN = f"libllamacpp_ext.plugin.{'dylib' if sys.platform == 'darwin' else 'so'}"


def extension(module: str, header: Path, sources: list[Path], declarations: str = "") -> FFI:
    """Bind every declaration in `header`, which holds nothing that needs a preprocessor to be read."""
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", header.read_text(encoding="utf-8"), flags=re.DOTALL)
    builder = FFI()
    builder.cdef(re.sub(r"^#.*$", "", text, flags=re.MULTILINE) + declarations)
    builder.set_source(
        f"llamacpp_ext.{module}",
        f'#include "{header.name}"\n{declarations}',
        sources=[source.as_posix() for source in sorted(sources)],
        depends=[path.as_posix() for path in sorted(Path("native").rglob("*.[ch]"))],
        include_dirs=[header.parent.as_posix(), "native"],
        extra_compile_args=FLAGS,
    )
    return builder


def core(native: Path = Path("native")) -> FFI:
    sources = [native / "llamacpp_ext.c", native / "python" / "stepper.c"]
    return extension("_native_core", native / "llamacpp_ext.h", sources, "bool lx_python_add_stepper(void);")


def automata(native: Path = Path("native")) -> FFI:
    sources = [native / "base" / "base.c", *native.glob("automata/*.c")]
    return extension("_native_automata", native / "automata" / "automata.h", sources)


def build_plugin(target: Path, native: Path = Path("native")) -> Path:
    """A plain shared library, with nothing of Python in it. A C++ exception must be able to pass through it."""
    if sys.platform == "darwin":
        linking = ["-dynamiclib", "-undefined", "dynamic_lookup"]
    else:
        linking = ["-shared", "-fPIC", "-pthread", "-ldl"]
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    given = [flag for name in ("ARCHFLAGS", "CFLAGS", "LDFLAGS") for flag in shlex.split(os.environ.get(name, ""))]
    sources = sorted(map(str, native.glob("llama/plugin/*.c")))
    target.parent.mkdir(parents=True, exist_ok=True)
    command = [*compiler, *FLAGS, "-O2", "-fexceptions", f"-I{native}", *sources, *linking, *given, "-o", str(target)]
    subprocess.run(command, check=True)
    return target


def rebuild_in_place(name: str) -> None:
    """Replace the library by renaming, which is safe while other processes have it loaded."""
    root = Path(__file__).resolve().parent
    FLAGS.append(f"-I{root / 'native'}")
    with tempfile.TemporaryDirectory() as scratch:
        if name == "plugin":
            built, file_name = build_plugin(Path(scratch, PLUGIN), root / "native"), PLUGIN
        else:
            built = Path({"core": core, "automata": automata}[name](root / "native").compile(tmpdir=scratch))
            file_name = f"_native_{name}{'.pyd' if sys.platform == 'win32' else '.abi3.so'}"
        target = root / "llamacpp_ext" / file_name
        os.replace(shutil.copy(built, f"{target}.partial"), target)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        rebuild_in_place(argument)
