import functools

import pytest

from tests.cure.support import build_graphs


@pytest.fixture(scope="session")
def graphs(tmp_path_factory):
    return functools.cache(lambda *flags, **options: build_graphs(tmp_path_factory.mktemp("ggml"), *flags, **options))
