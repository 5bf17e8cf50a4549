"""Just enough of the API server's protobuf framing to replay objects."""


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delimited(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def envelope(kind, raw):
    return b"k8s\0" + delimited(1, delimited(1, b"v1") + delimited(2, kind)) + delimited(2, raw)


def unwrap(enveloped):
    """The object's own bytes, which follow the prefix and a short TypeMeta."""
    rest, length, shift = enveloped[6 + enveloped[5] + 1 :], 0, 0
    for used, byte in enumerate(rest, 1):
        length, shift = length | (byte & 127) << shift, shift + 7
        if byte < 128:
            return rest[used : used + length]
    raise ValueError("no object")


def page(kind, items, token=""):
    metadata = delimited(1, delimited(2, b"1") + delimited(3, token.encode()))
    return envelope(kind + b"List", metadata + b"".join(delimited(2, item) for item in items))


def frame(change, raw, kind=b"Pod"):
    """One event of a watch."""
    event = delimited(1, change) + delimited(2, delimited(1, envelope(kind, raw)))
    return len(event).to_bytes(4, "big") + event
