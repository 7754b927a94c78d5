import pytest


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(tmp_path_factory):
    """Keep the run out of the user's kernel cache, and the user's cache out of the run."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("kernels")
        patch.setenv("TOSTATIC_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture(params=["reference", "native"])
def backend(request):
    """A test that takes `backend` runs on both."""
    return request.param
