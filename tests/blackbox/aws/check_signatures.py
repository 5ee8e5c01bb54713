"""Signs each request in a JSON file again with AWS's own library, and prints those that differ."""

import json
import re
import sys

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

with open(sys.argv[1]) as file:
    calls = json.load(file)
for call in calls:
    headers = dict(line.split(": ", 1) for line in call["headers"].splitlines())
    pattern = r"Credential=(.*)/\d+/(.*)/(.*)/aws4_request, SignedHeaders=(.*), Signature=(.*)"
    key, region, service, names, claimed = re.search(pattern, headers["authorization"]).groups()
    signed = {name: headers[name] for name in names.split(";")}
    request = AWSRequest(call["method"], call["url"], signed, call["body"].encode())
    request.context["timestamp"] = signed["x-amz-date"]
    signer = SigV4Auth(Credentials(key, sys.argv[2]), service, region)
    text = signer.string_to_sign(request, signer.canonical_request(request))
    if signer.signature(text, request) != claimed:
        print(call["method"], call["url"])
