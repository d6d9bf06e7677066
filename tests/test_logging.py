"""What the search did, through `logging`."""

import logging
import re

import pytest

import l0glm
from simulation import simulate


@pytest.mark.parametrize("method", ["auto", "adaptive_ridge"])
def test_a_search_reports_its_work(method, caplog):
    X, y, _ = simulate("poisson", n=200, p=400)
    with caplog.at_level(logging.DEBUG, "l0glm"):
        fit = l0glm.fit(X, y, "poisson", method=method)
    (message,) = caplog.messages
    figures = {name: float(value) for name, value in re.findall(r"(\w+)=([^,]+)", message)}
    assert message.startswith("search" if method == "auto" else method)
    assert figures["size"] == len(fit.support) <= figures["working_blocks"]
    assert figures["lower_bound"] < figures["value"] and figures["refits"] > 0
    assert (figures["scans"] > 0) == (figures["kicks"] > 0) == (method == "auto")


def test_nothing_is_logged_unasked(caplog):
    l0glm.fit(*simulate("gaussian")[:2])
    assert not caplog.messages
