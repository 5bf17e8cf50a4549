"""Credentials, requests, list and watch."""
