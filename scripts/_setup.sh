# Sourced by the other scripts, from the root of the checkout.

# setup_environment EXTRAS
#
# Installs the checkout, with the comma-separated EXTRAS, in a virtual environment, and activates that. pip runs only
# when pyproject.toml, the build scripts, the C sources or the extras have changed since it last succeeded.
# LLAMACPP_EXT_VENV moves the environment from .venv, and PYTHON chooses the interpreter that creates it.
setup_environment() {
    local extras="$1" venv="${LLAMACPP_EXT_VENV:-.venv}"
    case "$venv" in /*) ;; *) venv="$PWD/$venv" ;; esac

    if ! "$venv/bin/python" -c '' 2>/dev/null || [ ! -e "$venv/bin/activate" ]; then
        local python="${PYTHON:-python3}"
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
            echo "Python 3.10 or later is needed. Set PYTHON to one." >&2
            return 1
        fi
        echo "Creating a virtual environment in $venv" >&2
        "$python" -m venv "$venv" >&2 || return
    fi
    export VIRTUAL_ENV="$venv" PATH="$venv/bin:$PATH"

    # The stamp holds the digest of the sources, and then each extra that has been installed from them.
    local stamp="$venv/llamacpp-ext.stamp" digest
    digest="$(source_digest)" || return
    if [ "$(head -n 1 "$stamp" 2>/dev/null)" != "$digest" ] || ! extensions_are_built; then
        rm -f "$stamp"
    elif ! tr ',' '\n' <<<"$extras" | grep . | grep -qvxFf "$stamp"; then
        return 0
    fi

    echo "Installing llamacpp-ext[$extras]. The first time, llama-cpp-python compiles for several minutes." >&2
    python -m pip install --editable ".${extras:+[$extras]}" >&2 || return
    [ -e "$stamp" ] || echo "$digest" >"$stamp"
    tr ',' '\n' <<<"$extras" >>"$stamp"
}

# The checkout's own path counts too, since an editable install points to it.
source_digest() {
    python - <<'PYTHON'
import hashlib
from pathlib import Path

digest = hashlib.sha256(bytes(Path.cwd()))
for path in map(Path, ["pyproject.toml", "setup.py", "build_native.py", *sorted(Path("native").rglob("*.[ch]"))]):
    digest.update(bytes(path) + b"\0" + path.read_bytes())
print(digest.hexdigest())
PYTHON
}

# The extensions are built inside the checkout, where `git clean` removes them.
extensions_are_built() {
    local pattern
    for pattern in '_native_core*.so' '_native_automata*.so' 'libllamacpp_ext.plugin.*'; do
        compgen -G "llamacpp_ext/$pattern" >/dev/null || return
    done
}
