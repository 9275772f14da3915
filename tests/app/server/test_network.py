import io
import re
import sys

import ifaddr
import numpy as np
import pytest
import zxingcpp

from gridq.server import network

# On Windows, a driver's description and then the connection's label.
PHYSICAL_ADAPTERS = [
    ("wlp3s0",),
    ("enp0s31f6",),
    ("en0",),
    ("Intel(R) Wi-Fi 6 AX201 160MHz", "Wi-Fi"),
    ("Realtek PCIe GbE Family Controller", "Ethernet"),
    ("Broadcom 802.11ac Network Adapter", "WLAN"),
    ("Microsoft Wi-Fi Direct Virtual Adapter #2", "Local Area Connection* 10"),
    ("Hyper-V Virtual Ethernet Adapter #2", "vEthernet (External Switch)"),
]
VIRTUAL_ADAPTERS = [
    *[(name,) for name in ("docker0", "br-5f2a", "virbr0", "tun0", "wg0", "utun4", "bridge100", "ztklh3")],
    ("Hyper-V Virtual Ethernet Adapter", "vEthernet (Default Switch)"),
    ("Hyper-V Virtual Ethernet Adapter #3", "vEthernet (WSL (Hyper-V firewall))"),
    ("VirtualBox Host-Only Ethernet Adapter", "Ethernet 2"),
    ("VMware Virtual Ethernet Adapter for VMnet8", "VMware Network Adapter VMnet8"),
    ("TAP-Windows Adapter V9", "Local Area Connection"),
    ("Cisco AnyConnect Secure Mobility Client Virtual Miniport Adapter for Windows x64", "Ethernet 3"),
    ("PANGP Virtual Ethernet Adapter Secure", "Ethernet 4"),
    ("Fortinet SSL VPN Virtual Ethernet Adapter", "Ethernet 5"),
    ("Wintun Userspace Tunnel", "OpenVPN Wintun"),
    ("Tailscale Tunnel", "Tailscale"),
]


@pytest.fixture
def mock_adapters(monkeypatch):
    def set_adapters(addresses):
        adapters = [
            ifaddr.Adapter(
                "id", names[0], [ifaddr.IP(ip, 24, names[-1]) for ip in (("fe80::1", 0, 0), address)]
            )
            for names, address in addresses.items()
        ]
        monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)

    return set_adapters


@pytest.mark.parametrize("physical", PHYSICAL_ADAPTERS, ids=str)
def test_physical_adapters_precede_virtual_ones(mock_adapters, physical):
    virtual = {names: f"172.17.{number}.1" for number, names in enumerate(VIRTUAL_ADAPTERS)}
    mock_adapters({("lo",): "127.0.0.1", ("eth1",): "169.254.3.3", **virtual, physical: "192.168.1.20"})
    assert network.list_local_addresses() == ["192.168.1.20", *virtual.values()]


@pytest.mark.parametrize(
    ("release", "second_adapter", "is_explained"),
    [
        ("5.15.167.4-microsoft-standard-WSL2", "lo", True),
        ("5.15.167.4-microsoft-standard-WSL2", "loopback0", False),
        ("6.1.0-28-amd64", "lo", False),
    ],
)
def test_wsl_in_nat_mode_prints_a_hint(
    mock_adapters, monkeypatch, capsys, release, second_adapter, is_explained
):
    monkeypatch.setattr(network.platform, "release", lambda: release)
    mock_adapters({("eth0",): "172.22.1.5", (second_adapter,): "127.0.0.1"})
    network.print_invitation(["http://172.22.1.5:5006/"], has_room=True)
    assert ("networkingMode=mirrored" in capsys.readouterr().out) == is_explained


def test_the_qr_code_decodes_independently_of_the_terminal_theme(capsys):
    network.print_invitation([url := "http://192.168.1.20:5006/"], has_room=True)
    white_on_black = re.findall(r"\x1b\[38;5;231;48;5;16m(.*)\x1b\[0m", capsys.readouterr().out)
    pixels = [[block in half for block in line] for line in white_on_black for half in ("█▀", "█▄")]
    image = np.kron(pixels, np.full((4, 4), 255)).astype(np.uint8)
    assert zxingcpp.read_barcode(image, try_invert=False).text == url


def test_the_qr_code_is_omitted_if_stdout_cannot_encode_it(monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp1252", "replace"))
    network.print_invitation(["http://192.168.1.20:5006/"], has_room=True)
    terminal.seek(0)
    assert terminal.read().startswith("Listening")
