"""`lastcall check`: tests an installation."""
