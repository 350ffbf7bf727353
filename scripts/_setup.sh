# Sourced by the other scripts, from the root of the checkout, with pipefail set.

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
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10) or "t" in sys.abiflags)'; then
            echo "Python 3.10 or later is needed, and not a free-threaded build. Set PYTHON to one." >&2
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

    echo "Installing this checkout${extras:+, with the extras $extras}." >&2
    install_with_progress "$venv/install.log" --editable ".${extras:+[$extras]}" >&2 || return
    [ -e "$stamp" ] || echo "$digest" >"$stamp"
    tr ',' '\n' <<<"$extras" >>"$stamp"
}

# install_with_progress LOG PIP_ARGUMENTS...
#
# Where pip compiles llama-cpp-python, it builds only the libraries that Python loads, on every core. pip shows a build
# only among all its other details, so those go to LOG.
install_with_progress() {
    local log="$1" cores trim="CMAKE_PROJECT_llama.cpp_INCLUDE=$PWD/scripts/llama_cpp_libraries.cmake"
    shift
    cores="$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)"
    CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}" \
        SKBUILD_CMAKE_DEFINE="$trim${SKBUILD_CMAKE_DEFINE:+;$SKBUILD_CMAKE_DEFINE}" \
        python -u -m pip install --verbose "$@" 2>&1 | tee "$log" | show_progress && return
    tail -n 40 "$log"
    echo "The installation failed. All of pip's output is in $log"
    return 1
}

# Ninja counts its steps as [3/90], and make as [ 3%].
show_progress() {
    local line step='^ *\[ *([0-9]+/[0-9]+|[0-9]+%)\] ' ending='\n' is_counting=
    [ ! -t 1 ] || ending='\r'
    while IFS= read -r line; do
        if [[ $line =~ $step ]]; then
            printf "  Compiling llama.cpp, which takes minutes: %s, %d:%02d so far$ending" \
                "${BASH_REMATCH[1]}" $((SECONDS / 60)) $((SECONDS % 60))
            is_counting=1
        elif [[ $line =~ ^(Collecting|Building\ wheels|Installing|Successfully|\ \ Downloading) ]]; then
            [ -z "$is_counting" ] || echo
            is_counting=
            echo "${line%% (from *}"
        fi
    done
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
