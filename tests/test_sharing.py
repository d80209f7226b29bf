"""What leaves this machine: a shared app's link, and exports that hold no path of the host."""

import pytest
from making import kdviz_command
from streamlit.testing.v1.util import patch_config_options

from kdviz.ui.shell import admission
from kdviz.ui.shell.launch import VARIABLE, Launch


def test_each_start_of_a_shared_app_has_a_token_of_its_own(monkeypatch):
    monkeypatch.setenv(VARIABLE, "{}")
    tokens = []
    monkeypatch.setattr(
        "streamlit.web.cli.main", lambda *_, **__: tokens.append(Launch.current().token)
    )
    for flags in (["--share", "--address", "127.0.0.1"],) * 2 + ([],):
        assert kdviz_command("app", *flags).code == 0
    assert tokens[0] != tokens[1] and len(tokens[0]) == 32 and tokens[2] is None


@pytest.mark.parametrize(
    ("address", "host"), [("127.0.0.1", "127.0.0.1"), ("::1", "[::1]"), ("0.0.0.0", "laptop")]
)
def test_the_link_names_an_address_that_others_can_open(monkeypatch, address, host):
    monkeypatch.setattr(admission.net_util, "get_internal_ip", lambda: "laptop")
    with patch_config_options({"server.address": address, "server.port": 8600}):
        assert admission.link("abc") == f"http://{host}:8600/?token=abc"
