"""Submits a document over HTTP and waits for its result, with only Python's standard library.

With `sortie up` running:

    python3 submit.py "$(sortie inspect --no-open)" hello.yaml
"""

import json
import sys
from urllib.error import HTTPError, URLError
from urllib.parse import parse_qs, urljoin, urlsplit
from urllib.request import Request, urlopen

if len(sys.argv) != 3 or "token=" not in sys.argv[1]:
    sys.exit(__doc__)
page, file = sys.argv[1:]
token = parse_qs(urlsplit(page).query)["token"][0]


def call(path, body=None, headers={}):
    try:
        return urlopen(Request(urljoin(page, path), body, {"Authorization": f"Bearer {token}", **headers}))
    except HTTPError as refusal:
        sys.exit(json.load(refusal)["error"]["message"])
    except URLError as error:
        sys.exit(f"Cannot reach the engine: {error.reason}")


try:
    with open(file, "rb") as document:
        run = json.load(call("api/runs", document.read()))
except OSError as error:
    sys.exit(error)
path = f"api/runs/{run['namespace']}/{run['name']}"

last_id, finished = "", False
while not finished:  # A stream that ends early is resumed after its last event.
    for line in call(f"{path}/events", headers={"Last-Event-ID": last_id}):
        field, _, value = line.decode().rstrip("\n").partition(": ")
        if field == "id":
            last_id = value
        elif field == "event":
            print(value, file=sys.stderr)
            finished = value == "dev.sortie.run.finished"

summary = json.load(call(path))
print(json.dumps(summary["outputs"]))
sys.exit(0 if summary["phase"] == "Succeeded" else summary.get("failure", {}).get("message", summary["phase"]))
