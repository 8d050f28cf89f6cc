"""Sparse products beyond `@`."""

__all__: list[str] = []
