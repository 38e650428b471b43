"""The options of `edge-run` and `serve` for MQTT, Frigate and a proxy, and what they open."""

import argparse
import ipaddress
from typing import TYPE_CHECKING

from pyraface.commands.options import Arguments
from pyraface.edge.errors import PyrafaceError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from pyraface.edge.recognizer import Recognizer
    from pyraface.edge.sinks import Sink


def address(text: str) -> str:
    if (parsed := str(ipaddress.ip_address(text))) in ("127.0.0.1", "::1"):
        raise argparse.ArgumentTypeError("any page in this machine's browser has that address; use the token instead")
    return parsed


def add_integration_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("Home Assistant and Frigate").add_argument
    add("--mqtt-pictures", action="store_true", help="send the last visitor's picture to the broker")
    add("--frigate", metavar="URL", help="name the people in Frigate's events, as http://frigate:5000; needs --mqtt")
    add("--frigate-prefix", default="frigate", metavar="TOPIC", help="Frigate's topic_prefix (frigate)")
    add("--frigate-zone", action="append", metavar="NAME", help="only those in this Frigate zone; may be repeated")
    add("--web-proxy", type=address, metavar="ADDRESS", help="a proxy that signs users in; its requests need no token")


def check_integrations(arguments: Arguments) -> None:
    for option, needed in (("mqtt_pictures", "mqtt"), ("frigate", "mqtt"), ("frigate_zone", "frigate")):
        if getattr(arguments, option) and not getattr(arguments, needed):
            raise PyrafaceError(f"--{option.replace('_', '-')} needs --{needed} URL")
    if arguments.zone and not arguments.sources:
        raise PyrafaceError("--zone is for a --camera or --source; for Frigate's cameras, use --frigate-zone")


def broker_sinks(arguments: Arguments, recognizer: "Recognizer", cameras: list[str]) -> "Iterator[Sink]":
    import socket

    from pyraface.edge.broker import Broker
    from pyraface.edge.sinks.mqtt import Mqtt

    if arguments.frigate:
        from pyraface.edge.frigate.api import Api
        from pyraface.edge.frigate.follower import Follower

        broker, zones = Broker(arguments.mqtt, arguments.mqtt_ca), arguments.frigate_zone or ()
        yield Follower(recognizer, Api(arguments.frigate), broker, arguments.frigate_prefix, zones)
    name = arguments.mqtt_id or socket.gethostname()
    yield Mqtt(arguments.mqtt, name, recognizer.roster, arguments.mqtt_ca, cameras, arguments.mqtt_pictures)
