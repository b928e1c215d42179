"""Follows a Storm cluster through its UI's REST API, and changes nothing in it."""
