import histories
import pytest

from qcore import precompile


@pytest.mark.slow
def test_native_code_gives_the_bits_of_plain_python_for_every_rule():
    precompile.compile_kernels(wasm=False)  # on every core, if the cache is empty
    assert histories.main(True) == histories.main(False)
