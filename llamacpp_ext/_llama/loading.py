"""Loads a model by its path, or by its name on the Hugging Face hub."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from .._engine.gguf_metadata import read_metadata
from .._errors import BackendError
from .._extras import needs_extra
from .dropin.model import Llama
from .host import llama_cpp, require

_HUB_FILE = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)[/:](?P<file>.+\.gguf)")
_FIRST_PART = re.compile(r"(?P<stem>.+)-00001-of-(?P<count>\d{5})\.gguf")


def load_model(model: str, *, projector: str | None = None, **llama_options: Any) -> Llama:
    """`model` and `projector`, which lets it read images, are each a path or `owner/repository/file.gguf`."""
    path = find_model(model)
    options = {"verbose": False, **llama_options}
    if projector is not None:
        require(llama_cpp.llama_chat_format, "MTMDChatHandler")
        options["chat_handler"] = llama_cpp.llama_chat_format.MTMDChatHandler(str(find_model(projector)), verbose=False)
    try:
        return Llama(path, **options)
    except ValueError as error:
        # llama.cpp gives no cause. If the header is at fault, reading it does.
        read_metadata(path, ())
        raise BackendError(
            f"{path}: llama.cpp could not load the model ({error}). The file may be incomplete, hold no weights, or be "
            "too large for the memory."
        ) from error


def find_model(name: str) -> Path:
    """The local file, which is downloaded, with a progress bar, if it is on the hub and not in its cache."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    on_hub = _HUB_FILE.fullmatch(name)
    if path.exists() or on_hub is None or Path(path.parts[0]).is_dir():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise BackendError(f"{name} {problem}. Give the path of a GGUF file, or owner/repository/file.gguf on the hub.")
    files = [on_hub["file"]]
    if split := _FIRST_PART.fullmatch(files[0]):
        files = [f"{split['stem']}-{part + 1:05}-of-{split['count']}.gguf" for part in range(int(split["count"]))]
    paths = [_download(on_hub["repository"], file) for file in files]
    return paths[0]


def _download(repository: str, file: str) -> Path:
    with needs_extra("llamacpp"):
        from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:  # The hub's errors have no common base: some come from its HTTP client.
        cause = " ".join(str(error).split())
        raise BackendError(
            f"{repository}/{file} is not a local file, and could not be downloaded from the hub: {cause}"
        ) from error
