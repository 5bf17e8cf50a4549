"""The admission webhooks: the gate on bindings, and conversion to native sidecars."""
