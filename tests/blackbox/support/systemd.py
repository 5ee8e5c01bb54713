"""Stands in for systemd's manager on a bus. Each job ends with the next result named on the command line."""

import sys

from jeepney import DBusAddress, MessageType, new_method_return, new_signal
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

MANAGER = DBusAddress("/org/freedesktop/systemd1", interface="org.freedesktop.systemd1.Manager")


def main(socket: str, results: list[str]) -> None:
    bus = open_dbus_connection(f"unix:path={socket}")
    bus.send_and_get_reply(message_bus.RequestName("org.freedesktop.systemd1"))
    print("ready", flush=True)
    for number, result in enumerate(results):
        while (call := bus.receive()).header.message_type != MessageType.method_call:
            pass
        print("restart", *call.body, flush=True)
        job = f"/org/freedesktop/systemd1/job/{number}"
        bus.send(new_signal(MANAGER, "JobRemoved", "uoss", (99, f"{job}99", "other.service", "done")))
        bus.send(new_method_return(call, "o", (job,)))
        if result != "never":
            bus.send(new_signal(MANAGER, "JobRemoved", "uoss", (number, job, call.body[0], result)))
    while True:
        bus.receive()


main(sys.argv[1], sys.argv[2:])
