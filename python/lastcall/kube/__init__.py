"""Credentials, requests, list and watch: the only importer of `kubernetes`."""
