"""A small xApp: O-RAN metrics in over UDP, and a forecast for each UE out. It needs only the slim install.

    python examples/xapp_trace.py trace.jsonl
    hscore fit trace.jsonl -o model.npz
    python examples/xapp.py model.npz                     # prints its port
    python examples/xapp_replay.py trace.jsonl PORT       # in another terminal

Each datagram is one JSON record. An empty one, or Ctrl-C, ends the program.
"""

import argparse
import json
import socket
import sys
from contextlib import suppress

import hscore_fast as hf


def main() -> None:
    parser = argparse.ArgumentParser(description="Forecast each UE's metrics as they arrive on loopback UDP.")
    parser.add_argument("model", help="a file written by hscore fit")
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    arguments = parser.parse_args()
    model = hf.load(arguments.model)
    # This may compile, so it comes before there is anything to receive.
    stream = model.stream()

    def on_metrics(record: dict) -> None:
        """What a RIC would call back. A real xApp would act on the forecast here."""
        for key, timestamp, values in hf.oran.from_record(record):
            forecast = stream.push(values, key, timestamp=timestamp)
            if forecast is not None:
                upcoming = dict(zip(model.targets, forecast[0].tolist(), strict=True))
                print(json.dumps({"key": key, "timestamp": timestamp, "next": upcoming}), flush=True)

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver, suppress(KeyboardInterrupt):
        receiver.bind(("127.0.0.1", arguments.port))
        print(f"Listening on 127.0.0.1, port {receiver.getsockname()[1]}", file=sys.stderr, flush=True)
        while datagram := receiver.recv(65_535):
            try:
                on_metrics(json.loads(datagram))
            # An InputError is a ValueError, as is bad JSON.
            except (ValueError, RecursionError) as error:
                print(f"Skipped a datagram: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
