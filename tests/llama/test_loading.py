from pathlib import Path

import huggingface_hub
import pytest

import llamacpp_ext as lx
from llamacpp_ext._llama.loading import find_model, load_model


def test_a_path(tiny_path):
    llm = load_model(tiny_path, n_ctx=256)
    assert isinstance(llm, lx.Llama)
    assert llm.n_ctx() == 256


def test_a_hub_file_with_all_its_parts(monkeypatch):
    asked = []
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *name: asked.append(name) or name[1])
    assert find_model("owner/repo/q4/m-00001-of-00002.gguf") == Path("q4/m-00001-of-00002.gguf")
    assert asked == [("owner/repo", f"q4/m-0000{part}-of-00002.gguf") for part in (1, 2)]


def test_errors_give_the_cause(tmp_path, tiny_path, monkeypatch):
    def refuse(*_):
        raise OSError("404 Not Found")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    Path("page.gguf").write_text("<html>")
    Path("half.gguf").write_bytes(Path(tiny_path).read_bytes()[:-5000])
    for name, cause in [
        ("absent.gguf", "does not exist"),
        ("models/small/absent.gguf", "does not exist"),
        ("models", "is a folder"),
        ("page.gguf", "not a GGUF file"),
        ("half.gguf", "incomplete"),
        ("owner/repo/absent.gguf", "404"),
    ]:
        with pytest.raises(lx.BackendError, match=cause):
            load_model(name)
