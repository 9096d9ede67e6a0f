"""Joins the parts: `launch`, `Run` and immediate mode."""
