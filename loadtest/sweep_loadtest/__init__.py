"""Locust users and load shapes for the contest server."""
