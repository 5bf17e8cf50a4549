"""The node side: find a container's processes, signal them, escalate."""
