"""Callbacks from the payment provider."""

from urllib.parse import parse_qsl


def decode_callback(body):
    return dict(parse_qsl(body))
