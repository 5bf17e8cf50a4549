"""Keeps the incidents in the cluster. `lastcall.history` reads them."""
