import re

import pytest

from examples import fit_diffusion, train_network
from tests.runtimes import needs


def test_the_network_trains_alike_in_native_code_and_in_litert(capsys):
    needs("ai_edge_litert")
    train_network.main()
    native, litert = map(float, re.findall(r"loss ([\d.]+)", capsys.readouterr().out))
    assert litert == pytest.approx(native, abs=2e-3)
    assert native < 0.1


def test_the_conductivity_is_recovered(capsys):
    fit_diffusion.main()
    assert "fitted [0.6 0.9]" in capsys.readouterr().out
