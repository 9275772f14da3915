"""This computer's addresses on the local network, and the invitation that advertises them."""

import io
import platform
import re
import sys
from ipaddress import IPv4Address

import ifaddr
import segno

# Linux and macOS name an adapter by its kind. Windows gives the driver's description and a label.
VIRTUAL_PATTERN = re.compile(
    r"^(docker|br-|bridge|veth|virbr|vmnet|vboxnet|vnic|lx[cd]br|podman|cni|tun|tap|utun|ppp|ipsec|wg|zt|feth|"
    r"cscotun|gpd|nordlynx)|virtual|vmware|hyper-v|vpn|tunnel|wintun|wireguard|tailscale|zerotier|hamachi|"
    r"anyconnect|pangp|fortinet|juniper|cloudflare|loopback|bluetooth",
    re.IGNORECASE,
)
# Virtual by name, but on a real network: Windows' hotspot, and a Hyper-V switch that has taken over a card.
BRIDGED_PATTERN = re.compile(r"wi-fi direct|vethernet \(.*(external|wi-?fi|wlan)", re.IGNORECASE)

WSL_ADVICE = (
    "This is WSL 2, whose own network other devices cannot reach. Run gridq in Windows itself, or put "
    "networkingMode=mirrored under [wsl2] in %UserProfile%\\.wslconfig and run `wsl --shutdown`."
)
WHITE_ON_BLACK, ANSI_RESET = "\x1b[38;5;231;48;5;16m", "\x1b[0m"  # two colours that no theme redefines
ONE_PROCESS = "The room lives in this process. Students whom a proxy sends to another replica are not in it."
NO_ROOM = (
    "Presenting, following and questions are off, since a room lives in one process. "
    "Each student has a run of their own. For a room, leave --num-procs out."
)


def list_local_addresses() -> list[str]:
    """Return the IPv4 addresses, with physical adapters and private ranges first."""
    candidates = [
        (_is_virtual(adapter.nice_name, ip.nice_name), not address.is_private, str(address))
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
        if isinstance(ip.ip, str) and adapter.nice_name != "lo"  # WSL gives that a private address too
        if not ((address := IPv4Address(ip.ip)).is_loopback or address.is_link_local)
    ]
    return [address for *_, address in sorted(candidates, key=lambda entry: entry[:2])]


def is_behind_wsl() -> bool:
    """Return whether this is WSL 2 in NAT mode. Mirrored mode has a `loopback0` adapter."""
    is_wsl = "microsoft-standard" in platform.release().lower()
    return is_wsl and all(adapter.nice_name != "loopback0" for adapter in ifaddr.get_adapters())


def _is_virtual(*names: str) -> bool:
    return any(map(VIRTUAL_PATTERN.search, names)) and not any(map(BRIDGED_PATTERN.search, names))


def print_invitation(urls: list[str], *, has_room: bool) -> None:
    """Print `urls[0]` as a QR code and as text, then the alternative addresses."""
    segno.make(urls[0], micro=False).terminal(buffer := io.StringIO(), compact=True)
    # Block characters are the light modules, so a light terminal's own colours would invert the code.
    code = "\n".join(WHITE_ON_BLACK + line + ANSI_RESET for line in buffer.getvalue().splitlines())
    if code.encode(sys.stdout.encoding, "ignore").decode(sys.stdout.encoding) == code:
        print(code)
    print(f"Listening on the local network: anyone on it can open the page.\nStudents join at {urls[0]}")
    if urls[1:]:
        print(f"This computer is also at {', '.join(urls[1:])}; to use one, pass it as --address.")
    if is_behind_wsl():
        print(WSL_ADVICE)
    print(ONE_PROCESS if has_room else NO_ROOM)
