"""Users' tables and hints, checked and in one form."""
