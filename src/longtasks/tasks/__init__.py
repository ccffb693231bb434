"""Declaring, starting and following tasks: what Python callers, routes and commands share."""
