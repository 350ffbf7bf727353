import subprocess
import sys

HOSTS = {"llama_cpp", "mlx", "mlx_lm", "torch", "transformers"}
WEB = {"aiohttp", "fastapi", "flask", "httpx", "starlette", "uvicorn"}
SLOW = {"interegular", "jinja2", "PIL", "pydantic"}


def test_importing_the_package_loads_no_host_web_framework_or_template_engine():
    """import-linter cannot check this, since it counts an import inside a function like any other."""
    program = "import sys, llamacpp_ext; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "llamacpp_ext._constraint" in loaded
    assert not loaded & (HOSTS | WEB | SLOW)
